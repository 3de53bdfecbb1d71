// Hits that were marked as wanted or not wanted. They gather by the query.
import { thumbnail, titleOf } from "./cards.js";
import { $, element, fill } from "./dom.js";
import { listed, nameOf, partOf, pictureRoute, withItem } from "./names.js";
import { ask, loader, server } from "./server.js";
import { addView, change, go, render, reset, state } from "./state.js";

const KINDS = { like: "More like this", unlike: "Not this" };
const PART = 0.5; // of its picture: a photo's verified find that is smaller stands for itself

const titles = new Map();
const others = (kind, name) => listed(state[kind]).filter((one) => one !== name).join("~");
const without = (name) => ({ like: others("like", name), unlike: others("unlike", name) });
const stay = (changes) => go(changes, scrollY);

function exampleOf(hit) {
  const [x0, y0, x1, y1] = hit.matches[0]?.box ?? [], isSure = hit.mode === "scene" && hit.confident && hit.status === "present";
  return nameOf(hit, isSure && (x1 - x0) * (y1 - y0) < PART * hit.width * hit.height ? { box: [x0, y0, x1, y1] } : {});
}

// A wanted example brings new best hits, at the top. After an unwanted one, reading goes on.
function mark(kind, name) {
  const changes = { ...without(name), [kind]: withItem(others(kind, name), name) };
  return kind === "like" ? go({ ...changes, ...reset("top") }) : stay(changes);
}

export function feedback(hit) {
  const name = exampleOf(hit);
  return element("div", { className: "feedback" }, ...Object.entries(KINDS).map(([kind, text]) => element("button", {
    textContent: text, ariaLabel: `${text}: ${titleOf(hit)}`,
    onclick: () => mark(kind, name),
  })));
}

function chip({ name, title }) {
  const label = `Remove ${title ?? "this example"}`;
  return element("button", { className: "example", title: label, ariaLabel: label, onclick: () => stay(without(name)) },
    thumbnail(partOf(name)));
}

// An example that has left the collection leaves the search.
const load = loader(async (signal) => {
  await Promise.all(listed(`${state.like}~${state.unlike}`).map(async (name) => {
    const picture = await ask(pictureRoute(name), { signal }).catch((error) => (error.isFinal ? null : Promise.reject(error)));
    if (!picture) return void change(without(name));
    if (titles.get(name) === titleOf(picture)) return;
    titles.set(name, titleOf(picture));
    render();
  }));
}, { once: true });

addView(() => {
  for (const kind of Object.keys(KINDS)) {
    fill($(kind), listed(state[kind]).map((name) => ({ name, title: titles.get(name) })), chip);
    $(kind).parentNode.hidden = !state[kind];
  }
  $("examples").hidden = !state.like && !state.unlike;
  load(state.like, state.unlike, server.generation);
});

$("no-examples").onclick = () => stay(reset("like", "unlike"));
