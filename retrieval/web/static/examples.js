// Hits that were marked as wanted or not wanted. They gather by the query.
import { thumbnail, titleOf } from "./cards.js";
import { $, element, fill } from "./dom.js";
import { listed, nameOf, partOf, pictureRoute, withItem } from "./names.js";
import { ask, loader } from "./server.js";
import { addView, go, render, reset, state } from "./state.js";

const KINDS = { like: "More like this", unlike: "Not this" };
const PART = 0.5; // of its picture: a photo's verified find that is smaller stands for itself

const titles = new Map();
const others = (kind, name) => listed(state[kind]).filter((one) => one !== name).join("~");
const stay = (changes) => go(changes, scrollY);

function exampleOf(hit) {
  const [x0, y0, x1, y1] = hit.matches[0]?.box ?? [], isSure = hit.mode === "scene" && hit.confident && hit.status === "present";
  return nameOf(hit, isSure && (x1 - x0) * (y1 - y0) < PART * hit.width * hit.height ? { box: [x0, y0, x1, y1] } : {});
}

export function feedback(hit) {
  const name = exampleOf(hit);
  return element("div", { className: "feedback" }, ...Object.entries(KINDS).map(([kind, text]) => element("button", {
    textContent: text, ariaLabel: `${text}: ${titleOf(hit)}`,
    onclick: () => stay({ like: others("like", name), unlike: others("unlike", name), [kind]: withItem(others(kind, name), name) }),
  })));
}

function chip({ kind, name, title }) {
  const label = `Remove ${title ?? "this example"}`;
  return element("button", { className: "example", title: label, ariaLabel: label, onclick: () => stay({ [kind]: others(kind, name) }) },
    thumbnail(partOf(name)));
}

const load = loader(async (signal) => {
  const unknown = listed(`${state.like}~${state.unlike}`).filter((name) => !titles.has(name));
  await Promise.allSettled(unknown.map(async (name) => titles.set(name, titleOf(await ask(pictureRoute(name), { signal })))));
  if (unknown.length) render();
}, { once: true });

addView(() => {
  for (const kind of Object.keys(KINDS)) {
    fill($(kind), listed(state[kind]).map((name) => ({ kind, name, title: titles.get(name) })), chip);
    $(kind).parentNode.hidden = !state[kind];
  }
  $("examples").hidden = !state.like && !state.unlike;
  load(state.like, state.unlike);
});

$("no-examples").onclick = () => stay(reset("like", "unlike"));
