// Requests, what the server last said of itself, and telling the user when either fails.
import { element } from "./dom.js";
import { render, state } from "./state.js";

const SECONDS = 30; // for an answer, and more for an upload
const PULSE_SECONDS = 4; // for the status, and between askings for it
const BUSY_PULSE_SECONDS = 0.7;
const UNREACHABLE = "The server cannot be reached. Is contourdb serve still running?";
const SILENT = "The server is not answering.";

// `changes` counts the times that the collection was seen to change.
export const server = { pictures: null, task: { notes: [] }, changes: 0 };
const pending = new Set();
let wake = () => {};

class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

async function eachLine(response, onLine) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done;) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const line of lines.map((text) => JSON.parse(text))) {
      if (line.detail) throw new Failure(line.detail);
      onLine(line);
    }
  }
}

// `as` is how the answer is read: json, text or blob. With `onLine`, it is lines of JSON.
export async function ask(path, { as = "json", onLine, parameters = {}, signal, seconds = SECONDS, ...options } = {}) {
  const url = new URL(`api/${path}`, document.baseURI), stop = new AbortController();
  for (const [name, value] of Object.entries(parameters)) if (value !== "") url.searchParams.set(name, value);
  const timer = setTimeout(() => stop.abort(), 1000 * seconds + (options.body?.size ?? 0) / 200);
  pending.add(stop);
  try {
    const response = await fetch(url, { ...options, signal: signal ? AbortSignal.any([signal, stop.signal]) : stop.signal });
    if (response.ok) return await (onLine ? eachLine(response, onLine) : response[as]());
    const refusal = await response.json().catch(() => ({}));
    throw new Failure(refusal.detail ?? `The server answered with status ${response.status}.`, response.status);
  } catch (error) {
    throw error instanceof Failure ? error : new Failure(stop.signal.aborted ? SILENT : UNREACHABLE);
  } finally {
    clearTimeout(timer);
    pending.delete(stop);
  }
}

// A picture is named by its id and its file, as "12.0a1b2c".
export const nameOf = ({ id, file }) => `${id}.${file}`;

export function pictureRoute(name, part = "") {
  const [id, file] = name.split(".").map(encodeURIComponent);
  return `pictures/${id}${part && `/${part}`}?file=${file ?? ""}`;
}

export const filters = () => ({ under: state.under, name: state.name, after: state.after, before: state.before });

// Runs work, and shows its failure in a live region, with Retry wherever that could help.
export async function attempt(region, work, signal) {
  region.replaceChildren();
  try {
    await work(signal);
  } catch (error) {
    if (signal?.aborted) return;
    const onclick = error.status === 401 ? () => location.reload() : () => attempt(region, work, signal).then(pulse);
    const final = [400, 404, 413, 422].includes(error.status);
    region.replaceChildren(element("p", { textContent: error.message }), ...(final ? [] : [element("button", { textContent: "Retry", onclick })]));
  }
}

// Gives a function that runs work once for each new key, and drops the work of the key before.
export function loader(region, work) {
  let last, running, stop = new AbortController();
  return (...key) => {
    if (last === (last = JSON.stringify(key))) return running;
    stop.abort();
    stop = new AbortController();
    return (running = attempt(region, work, stop.signal));
  };
}

export async function pulse() {
  try {
    const said = await ask("status", { seconds: PULSE_SECONDS });
    const changed = server.pictures !== null && (said.pictures !== server.pictures || said.task.running !== server.task.running);
    Object.assign(server, said, { changes: server.changes + changed, problem: null });
  } catch (error) {
    if (error.message === SILENT && server.problem === SILENT) for (const stop of pending) stop.abort(); // once may be only busy
    server.problem = error.message;
  }
  render();
}

export async function matchPictures() {
  await ask("groups?wait=false", { method: "POST" });
  server.task = { running: "matching", stage: "Starting" };
  render();
  wake();
}

export async function keepInTouch() {
  for (;;) {
    if (!document.hidden || server.pictures === null) await pulse();
    await new Promise((resolve) => {
      setTimeout((wake = resolve), 1000 * (server.task.running || !server.pictures ? BUSY_PULSE_SECONDS : PULSE_SECONDS));
    });
  }
}
