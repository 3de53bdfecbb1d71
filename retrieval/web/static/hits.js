// The search's hits as a grid, with what is said of them.
import { card, withFolders } from "./cards.js";
import { $, all, counted, element, fill, joined, keepingPlace, parseSvg, save, say, sayWithCode } from "./dom.js";
import { feedback } from "./examples.js";
import { described } from "./filters.js";
import { nameOf } from "./names.js";
import { deeper, exported, isDeepening, search } from "./search.js";
import { attempt } from "./server.js";
import { addView, change, go, state } from "./state.js";

const INVITATIONS = {
  drawing: ["Draw what you are looking for", "Sketch its outline: a mug, a swan, a logo. The pictures that show it appear here after each stroke."],
  photo: ["Search with a photo", "Drop one anywhere on this page. Then drag a box on it to look for just that part."],
};
const WAYS = { shape: "outline", scene: "photo", words: "words" };

let drawn = null; // the search that the grid shows

function verdict({ hits }) {
  const verified = hits.filter((hit) => hit.confident).length;
  if (!verified) return hits.length ? "No verified match. These are the nearest pictures." : "";
  if (verified < hits.length) return `${verified.toLocaleString()} of these ${counted(hits.length, "picture")} verified.`;
  return `${counted(verified, "picture")} verified${deeper() ? " so far: show more for the rest" : ""}.`;
}

function status({ phase, query, mode, milliseconds, notes }) {
  if (phase !== "done") return phase === "searching" ? "Searching…" : "";
  const { words, like, unlike } = query.parameters, examples = like.length + unlike.length;
  const asked = [words && `“${words}”`, examples && counted(examples, "example"), ...described(query.parameters)].filter(Boolean);
  const how = `Searched by ${WAYS[mode]} in ${Math.round(milliseconds)} ms${asked.length ? `, with ${asked.join("; ")}` : ""}.`;
  return [verdict(search), how, ...notes].join(" ").trim();
}

function message({ phase, hits, query }) {
  if (phase === "none") return INVITATIONS[state.use];
  if (phase !== "done" || hits.length) return ["", ""];
  return ["No match", query.parameters.confident ? "Nothing was verified. Turn off “Verified matches only” to see the nearest pictures." : ""];
}

// The hits, with a heading wherever the verified ones end or start again.
const items = (hits) => withFolders(hits).flatMap((hit, i) => {
  if (!i || hit.confident === hits[i - 1].confident) return [hit];
  return [{ heading: hit.confident ? "Also verified" : "Nearest pictures, not verified", before: i }, hit];
});

function item(hit) {
  if (hit.heading) return element("h2", { className: "break", textContent: hit.heading });
  const face = card(hit, () => go({ open: nameOf(hit) }), joined(hit.score.toFixed(2), hit.remarks), parseSvg(hit.svg));
  face.classList.toggle("verified", hit.confident);
  return element("div", { className: "hit" }, face, feedback(hit));
}

function draw() {
  sayWithCode($("status"), status(search));
  fill($("hits"), items(search.hits), item);
}

addView(() => {
  const [title, text] = message(search), before = drawn;
  say($("message").firstChild, title);
  say($("message").lastChild, text);
  $("message").hidden = !title;
  $("results").ariaBusy = search.phase === "searching" || isDeepening();
  if (before !== (drawn = search)) {
    const hasGrown = before?.name && search.name && before.top < search.top;
    if (hasGrown) keepingPlace($("hits"), draw);
    else draw();
    if (hasGrown && document.activeElement === $("more-hits")) (all("#hits .card")[before.hits.length] ?? all("#hits .card").at(-1)).focus({ preventScroll: true });
  }
  $("after-hits").hidden = !search.hits.length || search.phase === "failed";
  $("more-hits").hidden = !deeper();
  say($("more-hits"), isDeepening() ? "Searching…" : "Show more");
});

$("more-hits").onclick = () => change({ top: deeper() });
for (const button of all("[data-export]")) {
  button.onclick = () => attempt(async () => {
    const file = await exported(button.dataset.export);
    if (file) save(file, button.dataset.export);
  });
}
