// Two files at full size, side by side. They scroll together, and the smaller is enlarged to match.
import { $, element, joined } from "./dom.js";
import { ask, loader, pictureRoute } from "./server.js";
import { addView, state } from "./state.js";

function pane(picture, name, longest) {
  const { width, height, bytes, mark } = picture, zoom = longest / Math.max(width, height);
  const image = element("img", { src: `api/${pictureRoute(name, "full")}`, alt: picture.name, width: width * zoom, height: height * zoom });
  const facts = joined(`${width} × ${height}`, bytes && `${bytes.toLocaleString()} bytes`, zoom > 1 && `enlarged ${zoom.toFixed(1)} times`, mark);
  return element("figure", {},
    element("div", { className: "pane", tabIndex: 0, onscroll: follow }, image),
    element("figcaption", {}, element("p", { textContent: facts }), element("p", { className: "quiet", textContent: picture.name })));
}

let followed = null; // its next scroll is our own doing

function follow({ target }) {
  if (target === followed) return void (followed = null);
  const other = [...$("panes").querySelectorAll(".pane")].find((one) => one !== target), before = [other.scrollLeft, other.scrollTop];
  other.scrollTo(target.scrollLeft, target.scrollTop);
  if (String(before) !== String([other.scrollLeft, other.scrollTop])) followed = other;
}

const load = loader($("compare-problem"), async (signal) => {
  $("panes").replaceChildren();
  const names = state.compare.split("~");
  if (names.length !== 2) return;
  const pictures = await Promise.all(names.map((name) => ask(pictureRoute(name), { signal })));
  const longest = Math.max(...pictures.flatMap(({ width, height }) => [width, height]));
  $("panes").append(...pictures.map((picture, i) => pane(picture, names[i], longest)));
  const first = $("panes").querySelector(".pane");
  first.scrollTo((first.scrollWidth - first.clientWidth) / 2, (first.scrollHeight - first.clientHeight) / 2);
});

addView(() => {
  if (state.compare && !$("compare").open) $("compare").showModal();
  if (!state.compare) $("compare").close();
  return load(state.compare);
});
