// The current search. The list, the dialog, the count and the export are all drawn from this one value.
import { listed, pictureRoute } from "./names.js";
import { strokes } from "./pad.js";
import { ask, filters, loader, pulse, server } from "./server.js";
import { addView, render, state } from "./state.js";
import { isUpload, upload } from "./uploads.js";

const PAGE = String(Math.random()); // the server drops this page's older searches
const DEPTHS = [24, 96, 384, 1536, 6144, 10_000]; // each search adds to the one before, so a reload gives the same list

// `phase` is "none", "searching", "done" or "failed". Once it is done, `name` is the server's for just these hits.
// `hitsOf` is the query that the hits answer: the last one's stay in sight until the first new ones come.
const NONE = { phase: "none", query: null, hitsOf: null, hits: [], notes: [], name: null, top: 0 };
export let search = NONE;
let asked = 0;

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const depths = () => DEPTHS.filter((top, i) => !i || top <= state.top);

export const isDeepening = () => search.phase === "done" && search.top < depths().at(-1);
export const deeper = () => search.hits.length >= search.top && DEPTHS.find((top) => top > search.top);

function become(value) {
  search = value;
  render();
}

function queryNow() {
  const { use, photo, box, mode, mirror, any_rotation, confident } = state;
  const words = server.to_add_words ? "" : state.words.trim(), like = listed(state.like), unlike = listed(state.unlike);
  const parameters = { mirror, any_rotation, confident, words, like, unlike, ...filters() };
  if (use === "photo" && photo) return { photo, parameters: { ...parameters, box, mode } };
  if (use === "drawing" && strokes().length) return { strokes: strokes(), parameters };
  return words || like.length ? { parameters } : null;
}

async function send({ photo, strokes, parameters }, more, options) {
  const headers = { "x-page": PAGE, "x-number": ++asked };
  let route = parameters.like.length ? "examples" : "words", body;
  if (photo) [route, body] = isUpload(photo) ? ["photo", await upload(photo)] : [pictureRoute(photo)];
  if (strokes) [route, body, headers["content-type"]] = ["drawing", JSON.stringify({ strokes }), "application/json"];
  return ask(`search/${route}`, { method: "POST", headers, body, parameters: { ...parameters, ...more }, ...options });
}

// The search with its files' marks as they are now, or null if it must be run again.
async function checked(query, signal) {
  const known = search;
  if (!known.name || !same(known.query, query) || known.generation !== server.generation || known.top > depths().at(-1)) return null;
  const marks = await ask(`searches/${known.name}/statuses`, { signal }).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  if (!marks || marks.every(({ status }, i) => status === known.hits[i].status)) return marks && known;
  return { ...known, hits: known.hits.map((hit, i) => ({ ...hit, ...marks[i] })) };
}

async function run(query, signal) {
  const { generation } = server, isFresh = !search.name || !same(search.query, query), tops = depths();
  if (isFresh) become({ ...search, phase: "searching", query, name: null });
  const onLine = isFresh && tops.length === 1 && (({ hits }) => signal.aborted || become({ ...search, hitsOf: query, hits }));
  let found = await checked(query, signal);
  for (const top of tops.filter((top) => top > (found?.top ?? 0))) {
    const began = performance.now(), more = { top, extend: found?.name ?? "", stream: Boolean(onLine) };
    const { search: name, ...answer } = await send(query, more, { onLine, signal });
    found = { ...answer, phase: "done", query, hitsOf: query, name, top, generation, milliseconds: found?.milliseconds ?? performance.now() - began };
  }
  if (found !== search) become(found);
}

const isWanted = () => state.view === "search" && server.pictures > 0;

const load = loader(async (signal) => {
  if (!isWanted()) return;
  const query = queryNow();
  if (!query) return void (search === NONE || become(NONE));
  await run(query, signal).catch((error) => {
    const isSound = !error.isFinal && same(search.hitsOf, query); // a lost connection leaves the hits true
    if (!signal.aborted && !(isSound && search.name)) become({ ...(isSound ? search : NONE), phase: "failed", query });
    throw error;
  });
});

const searched = () => load(isWanted() && queryNow(), depths());

async function settled() {
  for (let running; running !== (running = searched());) await running;
  return search.name;
}

// A file of the hits that are shown once any search under way has ended. Null if that one failed.
export async function exported(file) {
  const get = async () => (await settled()) && ask(`searches/${search.name}/${file}`, { as: "blob" });
  return get().catch((error) => (error.status === 404 ? pulse(true).then(get) : Promise.reject(error))); // the server has forgotten it
}

addView(searched);
