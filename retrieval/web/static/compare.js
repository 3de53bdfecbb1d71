// Two files at full size, side by side. They scroll together, and the smaller is enlarged to match.
import { $, all, element, fill, joined } from "./dom.js";
import { verdictsOf } from "./groups.js";
import { listed, nameOf, pictureRoute } from "./names.js";
import { ask, Failure, loader } from "./server.js";
import { addView, state } from "./state.js";

function pane(picture, name) {
  const { width, height } = picture, zoom = longestSide() / Math.max(width, height);
  const image = element("img", { src: `api/${pictureRoute(name, "full")}`, alt: picture.name, width: width * zoom, height: height * zoom });
  return element("figure", {},
    element("div", { className: "pane", tabIndex: 0, onscroll: follow }, image),
    element("figcaption"));
}

let shown = []; // the two pictures

const longestSide = () => Math.max(...shown.flatMap(({ width, height }) => [width, height]));

function caption(target, { width, height, bytes, mark, name }, verdicts) {
  const zoom = longestSide() / Math.max(width, height);
  const facts = joined(`${width} × ${height}`, bytes && `${bytes.toLocaleString()} bytes`, zoom > 1 && `enlarged ${zoom.toFixed(1)} times`);
  const lines = [...(mark ? [{ className: "error", textContent: mark }] : verdicts), { textContent: facts }, { className: "quiet", textContent: name }];
  fill(target, lines, (line) => element("p", line));
}

const captions = () => all("#panes figcaption").forEach((target, i) => caption(target, shown[i], verdictsOf(listed(state.compare)[i])));

let followed = null; // its next scroll is our own doing

function follow({ target }) {
  if (target === followed) return void (followed = null);
  const other = [...$("panes").querySelectorAll(".pane")].find((one) => one !== target), before = [other.scrollLeft, other.scrollTop];
  other.scrollTo(target.scrollLeft, target.scrollTop);
  if (String(before) !== String([other.scrollLeft, other.scrollTop])) followed = other;
}

const load = loader(async (signal, isNew) => {
  const names = listed(state.compare);
  if (isNew) $("panes").replaceChildren();
  if (names.length !== 2) return;
  const pictures = await Promise.all(names.map((name) => ask(pictureRoute(name), { signal })));
  if (pictures.some((one, i) => nameOf(one) !== names[i])) {
    $("panes").replaceChildren();
    throw new Failure("One of these files is not in the collection any more.", 404);
  }
  shown = pictures;
  if (!$("panes").children.length) {
    $("panes").append(...shown.map((picture, i) => pane(picture, names[i])));
    const first = $("panes").querySelector(".pane");
    first.scrollTo((first.scrollWidth - first.clientWidth) / 2, (first.scrollHeight - first.clientHeight) / 2);
  }
  captions();
});

addView(() => {
  if (state.compare && !$("compare").open) $("compare").showModal();
  if (!state.compare) $("compare").close();
  captions();
  return load(state.compare);
});
