// One picture: beside the query if it is a hit, and among its relations.
import { searchFrom, titleOf } from "./cards.js";
import { $, copy, element, joined, parseSvg, setAttributes } from "./dom.js";
import { found, recall, searched } from "./hits.js";
import { showRelated } from "./related.js";
import { ask, attempt, loader, nameOf, pictureRoute, server } from "./server.js";
import { addView, change, state } from "./state.js";

let picture = null;

const hits = () => (state.view === "search" && found?.hits) || [];
const hitNow = () => hits().find((hit) => nameOf(hit) === state.open);

function describe(shown, hit) {
  const { width, height, when, camera, mark } = (picture = shown);
  $("detail-name").textContent = (hit ? `${hit.rank}. ` : "") + titleOf(shown);
  $("detail-facts").replaceChildren(
    mark ? element("span", { className: "mark", textContent: mark }) : "",
    joined(hit && `Score ${hit.score.toFixed(2)}`, hit && (hit.confident ? "verified" : "not verified"),
      hit && `proposed by ${hit.sources.join(", ")}`, `${width} × ${height}`, when && `taken ${when}`, camera));
  $("detail-path").textContent = shown.name;
  $("layers").hidden = $("previous").hidden = $("next").hidden = !hit;
  $("previous").disabled = hit?.rank === 1;
  $("next").disabled = hit?.rank === hits().length;
}

const load = loader($("detail-problem"), async (signal) => {
  if (!state.open) return;
  await searched();
  signal.throwIfAborted();
  const name = state.open, hit = hitNow();
  if (!picture || nameOf(picture) !== name) {
    picture = null;
    $("detail-name").textContent = "Picture";
    for (const id of ["detail-facts", "detail-path", "pair"]) $(id).replaceChildren();
  }
  if (hit) describe(hit, hit);
  const relations = showRelated(name, signal);
  relations.catch(() => {}); // it is awaited last
  describe(await ask(pictureRoute(name), { signal }), hit);
  const drawn = hit
    ? setAttributes(parseSvg(await recall(() => `hits/${hitNow()?.rank ?? 0}`, { as: "text", signal })), { role: "img", "aria-label": "The query beside this hit" })
    : element("img", { src: `api/${pictureRoute(name, "image")}`, alt: titleOf(picture) });
  $("pair").replaceChildren(drawn);
  await relations;
});

addView(() => {
  if (state.open && !$("detail").open) $("detail").showModal();
  if (!state.open) $("detail").close();
  return load(state.open, server.changes, server.pictures === null);
});

const step = (by) => change({ open: nameOf(hits()[hitNow().rank - 1 + by]) });
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("again").onclick = () => picture && searchFrom(picture);
$("copy-path").onclick = ({ target }) => picture && attempt($("detail-problem"), () => copy(picture.path, target));
document.addEventListener("keydown", ({ key, altKey, metaKey }) => {
  if (state.open && hitNow() && !altKey && !metaKey) $({ ArrowLeft: "previous", ArrowRight: "next" }[key])?.click();
});
