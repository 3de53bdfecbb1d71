// A picture's relations as a small graph: itself in the middle, and the strongest in a ring about it.
import { card, thumbnail } from "./cards.js";
import { $, counted, element, fill, parseSvg, say } from "./dom.js";
import { nameOf, partOf, pictureRoute } from "./names.js";
import { ask, loader } from "./server.js";
import { addView, go, state } from "./state.js";

const RING = 6;
const CROP = 0.85; // share of one picture that the other shows, under which it is only a part

function relation({ kind, shows, shown }) {
  if (kind === "edit" && Math.min(shows, shown) < CROP && Math.max(shows, shown) > CROP) return shown > shows ? "a part of it" : "the larger view";
  return { duplicate: "duplicate", edit: "edit", scene: "another view", motif: "shares a motif" }[kind];
}

const relative = (picture) => card(picture, () => go({ open: nameOf(picture, { box: picture.box }) }), relation(picture));

function at([x, y], node) {
  Object.assign(node.style, { left: `${x}%`, top: `${y}%` });
  return node;
}

function graph(name, pictures) {
  const angles = pictures.map((_, i) => (2 * Math.PI * i) / pictures.length);
  const places = angles.map((angle) => [50 + 36 * Math.cos(angle), 50 + 38 * Math.sin(angle) * Math.min(1, 0.87 / Math.max(...angles.map(Math.sin), 0.87))]);
  const lines = places.map(([x, y], i) => `<path class="${pictures[i].kind}" d="M50 50L${x} ${y}"/>`).join("");
  return [
    parseSvg(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">${lines}</svg>`),
    at([50, 50], element("div", { className: "card here" }, thumbnail({ id: partOf(name).id }), element("span", { textContent: "This picture" }))),
    ...pictures.map((picture, i) => at(places[i], relative(picture))),
  ];
}

const load = loader(async (signal, isNew) => {
  const name = state.open;
  if (isNew) {
    $("related-graph").hidden = $("related-rest").hidden = $("find-related").hidden = true;
    say($("related-status"), "");
  }
  if (!name) return;
  const { total, current, pictures } = await ask(pictureRoute(name, "related"), { signal });
  say($("related-status"), `${total ? counted(total, "picture") : "None"}${current ? "." : " so far. Some pictures have not been matched yet."}`);
  $("find-related").hidden = current;
  $("related-graph").hidden = $("related-rest").hidden = !total;
  $("related-graph").classList.toggle("flat", total < 3);
  fill($("related-graph"), [[name, pictures.slice(0, RING)]], (shown) => element("div", {}, ...graph(...shown)));
  fill($("related-rest"), pictures.slice(RING), relative);
});

addView(() => void load(state.open));
