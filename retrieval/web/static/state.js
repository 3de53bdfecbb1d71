// All that the page shows follows from this state, which the address and the history hold.

const DEFAULTS = {
  view: "search",
  under: "", name: "", text: "", rating: "", after: "", before: "",
  use: "drawing", strokes: "", photo: "", box: "", words: "", like: "", unlike: "", top: 24,
  mode: "auto", mirror: true, any_rotation: false, confident: false,
  start: 0, count: 60, // of Browse
  kind: "duplicate", groups: 20, motifs: 20, more: "", // the groups or motifs of which more is shown
  open: "", compare: "", // the pictures in a dialog
};
const CHOICES = {
  view: ["search", "browse", "groups", "motifs"], use: ["drawing", "photo"],
  mode: ["auto", "scene", "shape"], kind: ["duplicate", "edit", "scene"],
};
const WRITE_MILLISECONDS = 350; // browsers refuse to change the address much oftener

export const state = {};
const views = [];
let timer = null, unwritten = false, arriving = true, closing = false;

function read() {
  const [view, rest] = location.hash.slice(1).split("?");
  Object.assign(state, DEFAULTS);
  for (const [name, text] of [...new URLSearchParams(rest), ["view", view]]) {
    const type = typeof DEFAULTS[name];
    if (type === "boolean") state[name] = text === "true";
    else if (type === "number" && /^\d{1,9}$/.test(text)) state[name] = Number(text);
    else if (type === "string" && (CHOICES[name]?.includes(text) ?? true)) state[name] = text;
  }
}

export function address(changes = {}) {
  const { view, ...rest } = { ...state, ...changes };
  const given = new URLSearchParams(Object.entries(rest).filter(([name, value]) => value !== DEFAULTS[name])).toString();
  return `#${view}${given && `?${given}`}`;
}

function write() {
  history.replaceState({ ...history.state, ...(!arriving && { scroll: scrollY }) }, "", address());
  unwritten = false;
}

function writeSoon() {
  unwritten = true;
  if (timer) return;
  write();
  timer = setTimeout(() => {
    timer = null;
    if (unwritten) writeSoon();
  }, WRITE_MILLISECONDS);
}

// A view is a function that makes its part of the page fit the state.
export const addView = (render) => views.push(render);
export const render = () => Promise.all(views.map((view) => view()));

// Changes this place in the history.
export function change(changes) {
  Object.assign(state, changes);
  writeSoon();
  return render();
}

// Goes to a new place, from which Back returns. A dialog opens over the place that it is in.
export function go(changes, scroll = 0) {
  write();
  Object.assign(state, changes);
  const dialogs = state.open || state.compare ? (history.state.dialogs ?? 0) + 1 : 0;
  history.pushState({ scroll: dialogs ? scrollY : scroll, dialogs }, "", address());
  if (!dialogs) scrollTo(0, scroll);
  return render();
}

export function closeDialogs() {
  if (closing || (!state.open && !state.compare)) return;
  if ((closing = Boolean(history.state?.dialogs))) history.go(-history.state.dialogs);
  else change({ open: "", compare: "" });
}

export const reset = (...names) => Object.fromEntries(names.map((name) => [name, DEFAULTS[name]]));

// `ready` is what the views wait for before they can ask for anything.
export async function arrive(ready) {
  const scroll = history.state?.scroll ?? 0;
  [arriving, unwritten, closing] = [true, false, false];
  read();
  const place = location.hash, rendered = render();
  scrollTo(0, scroll);
  await Promise.all([rendered, ready]);
  await render();
  if (place === location.hash && scroll) scrollTo(0, scroll); // the page is only now as long as it was
  arriving = false;
}

history.scrollRestoration = "manual";
addEventListener("popstate", () => arrive());
addEventListener("scroll", writeSoon);
addEventListener("beforeunload", write);
