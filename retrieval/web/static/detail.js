// One picture: beside the query if it is a hit, and among its relations.
import { searchFrom, titleOf } from "./cards.js";
import { $, all, copy, element, fill, joined, parseSvg, say, setAttributes } from "./dom.js";
import { nameOf, partOf, pictureRoute } from "./names.js";
import { frameInSight, showPlayer } from "./player.js";
import "./related.js";
import { search } from "./search.js";
import { ask, attempt, loader, pulse } from "./server.js";
import { addView, change, render, state } from "./state.js";

const narrow = matchMedia("(max-width: 760px) and (orientation: portrait)");
let loaded = {}, pair = {}; // each with the key that it was asked for by
let lastOpen = "";

const hits = () => (state.view === "search" ? search.hits : []);
const hitNow = () => hits().find((hit) => nameOf(hit) === state.open);
const pictureNow = () => hitNow() ?? (loaded.key === state.open ? loaded.picture : null);
const pairRoute = () => search.name && hitNow() && `searches/${search.name}/hits/${hitNow().rank}?stacked=${narrow.matches}`;

const loadPicture = loader(async (signal) => {
  const key = state.open;
  if (!key) return;
  loaded = { key, picture: await ask(pictureRoute(key), { signal }) };
  render();
});

const loadPair = loader(async (signal) => {
  const key = pairRoute();
  if (!key) return;
  try {
    pair = { key, svg: await ask(key, { as: "text", signal }) };
    render();
  } catch (error) {
    if (error.status !== 404) throw error;
    pulse(true); // the server has forgotten the search, which will be run again
  }
}, { once: true });

function facts({ mark, score, confident, sources, width, height, when, camera }) {
  const found = sources ? [`Score ${score.toFixed(2)}`, search.name && (confident ? "verified" : "not verified"), `proposed by ${sources.join(", ")}`] : [];
  return [{ className: "mark", textContent: mark }, { textContent: joined(...found, `${width} × ${height}`, when && `taken ${when}`, camera) }];
}

function written({ title, caption, keywords, rating }) {
  const stars = rating < 0 ? "Rejected" : rating && `${"★".repeat(rating)} (${rating} of 5)`;
  const rows = Object.entries({ Title: title, Caption: caption, Keywords: keywords.join(", "), Rating: stars }).filter(([, text]) => text);
  return rows.flatMap(([term, text]) => [["dt", term], ["dd", text]]);
}

function alone({ width, height }) {
  const [x0, y0, x1, y1] = partOf(state.open).box.split(",").map(Number);
  const box = y1 ? `<rect class="find" x="${x0}" y="${y0}" width="${x1 - x0}" height="${y1 - y0}"/>` : "";
  const image = `<image href="api/${pictureRoute(state.open, "image").replaceAll("&", "&amp;")}" width="${width}" height="${height}" preserveAspectRatio="none"/>`;
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}">${image}${box}</svg>`;
}

function draw() {
  const picture = pictureNow(), hit = hitNow(), isPaired = Boolean(pair.key) && pair.key === pairRoute();
  say($("detail-name"), picture ? (hit ? `${hit.rank}. ` : "") + titleOf(picture) : "Picture");
  say($("detail-path"), picture?.name ?? "");
  fill($("detail-facts"), picture ? facts(picture).filter((one) => one.textContent) : [], (one) => element("span", one));
  fill($("written"), picture ? written(picture) : [], ([tag, textContent]) => element(tag, { textContent }));
  fill($("pair"), picture ? [[isPaired ? pair.svg : hit?.svg ?? alone(picture), isPaired ? "This hit with the query" : titleOf(picture)]] : [],
    ([svg, label]) => setAttributes(parseSvg(svg), { role: "img", "aria-label": label }));
  $("layers").hidden = $("previous").hidden = $("next").hidden = !hit;
  $("previous").ariaDisabled = hit?.rank === 1;
  $("next").ariaDisabled = hit?.rank === hits().length;
  $("again").disabled = $("copy-path").disabled = !picture;
  showPlayer(picture);
}

addView(() => {
  if (state.open && !$("detail").open) $("detail").showModal();
  if (!state.open && $("detail").open) {
    $("detail").close();
    all("#hits .card").find(({ dataset }) => dataset.name === lastOpen)?.focus({ preventScroll: true });
  }
  lastOpen = state.open;
  draw();
  loadPicture(state.open);
  loadPair(pairRoute());
});

function step(by) {
  const hit = hitNow() && hits()[hitNow().rank - 1 + by];
  if (hit) change({ open: nameOf(hit) });
}

narrow.onchange = render;
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("again").onclick = () => searchFrom(frameInSight() ?? state.open);
$("copy-path").onclick = ({ target }) => attempt(() => copy(pictureNow().path, target));
document.addEventListener("keydown", ({ key, altKey, metaKey, target }) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (by && !altKey && !metaKey && !target.matches("video, [type=range]")) step(by);
});
