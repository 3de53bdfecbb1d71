// Running the state's search, and the grid of its hits.
import { card } from "./cards.js";
import { $, all, counted, fill, joined, parseSvg, save, say } from "./dom.js";
import { strokes } from "./pad.js";
import { photoQuery } from "./photo.js";
import { ask, attempt, filters, loader, nameOf, server } from "./server.js";
import { addView, change, go, state } from "./state.js";

const PAGE = String(Math.random()); // the server drops this page's older searches
const MOST_HITS = 10_000;
const INVITATIONS = {
  drawing: ["Draw what you are looking for", "Sketch its outline: a mug, a swan, a logo. The pictures that show it appear here after each stroke."],
  photo: ["Search with a photo", "Drop one anywhere on this page. Then drag a box on it to look for just that part."],
};
const WAYS = { shape: "outline", scene: "photo", words: "words" };

export let found = null;
let asked = 0;
let settled = 0; // the collection's changes, but for those in the middle of long work

const words = () => (server.to_add_words ? "" : state.words.trim());

function parameters() {
  const { top, mirror, any_rotation, confident, box, mode } = state;
  return { top, mirror, any_rotation, confident, words: words(), ...filters(), ...(state.use === "photo" && state.photo && { box, mode }) };
}

async function request(signal) {
  const headers = { "x-page": PAGE, "x-number": ++asked };
  if (state.use === "photo" && state.photo) return { ...(await photoQuery(signal)), headers };
  if (state.use === "drawing" && strokes().length) {
    return { route: "search/drawing", body: JSON.stringify({ strokes: strokes() }), headers: { ...headers, "content-type": "application/json" } };
  }
  return words() && { route: "search/words", headers };
}

function showNothing(title, text = "") {
  found = null;
  [$("message").firstChild.textContent, $("message").lastChild.textContent] = [title, text];
  [$("message").hidden, $("after-hits").hidden] = [!title, true];
  $("hits").replaceChildren();
  say($("status"), "");
}

async function search(signal) {
  const began = performance.now();
  $("results").ariaBusy = true;
  try {
    const { route, ...options } = await request(signal);
    signal?.throwIfAborted();
    if (!route) return showNothing(...INVITATIONS[state.use]);
    say($("status"), "Searching…");
    const onLine = (answer) => (answer.search ? show(answer, performance.now() - began) : showHits(answer.hits));
    await ask(route, { method: "POST", parameters: { ...parameters(), stream: true }, onLine, signal, ...options });
  } catch (error) {
    if (!signal?.aborted) showNothing("");
    throw error;
  } finally {
    if (!signal?.aborted) $("results").ariaBusy = false;
  }
}

function verdict({ hits }, more) {
  const verified = hits.filter((hit) => hit.confident).length;
  if (!verified) return "No verified match. These are the nearest pictures.";
  return `${counted(verified, "picture")} verified${more && hits.at(-1).confident ? " so far: show more for the rest" : ""}.`;
}

function show(answer, milliseconds) {
  const { hits, notes, mode } = answer, more = hits.length >= state.top && state.top < MOST_HITS;
  const advice = state.confident ? "Nothing was verified. Turn off “Verified matches only” to see the nearest pictures." : "";
  if (!hits.length) return showNothing("No match", [...notes, advice].join(" "));
  found = answer;
  say($("status"), [verdict(answer, more), `Searched by ${WAYS[mode]} in ${Math.round(milliseconds)} ms.`, ...notes].join(" ").trim());
  [$("after-hits").hidden, $("more-hits").hidden] = [false, !more];
  showHits(hits);
}

function showHits(hits) {
  $("message").hidden = true;
  fill($("hits"), hits, (hit) => {
    const made = card(hit, () => go({ open: nameOf(hit) }), joined(hit.score.toFixed(2), hit.remarks), parseSvg(hit.svg));
    made.classList.toggle("verified", hit.confident);
    return made;
  });
}

const load = loader($("search-problem"), search);

// Resolves once `found` is the state's search.
export function searched() {
  if (state.view !== "search" || !server.pictures && !server.problem) return;
  if (!server.task.running || !found) settled = server.changes;
  return load(state.use, state.use === "photo" ? state.photo : state.strokes, parameters(), settled);
}

// Asks for a part of the search. The server remembers only the last few, and none once restarted.
export async function recall(part, options) {
  const get = () => ask(`searches/${found?.search}/${part()}`, options);
  return get().catch(async (error) => {
    if (error.status !== 404) throw error;
    await search(options.signal);
    return get();
  });
}

$("more-hits").onclick = () => change({ top: Math.min(4 * state.top, MOST_HITS) });
for (const button of all("[data-export]")) {
  const name = button.dataset.export;
  button.onclick = () => attempt($("search-problem"), async () => save(await recall(() => name, { as: "blob" }), name));
}
addView(searched);
