// Requests, what the server last said of itself, and keeping each view true to it.
import { render, state } from "./state.js";

const PULSE_SECONDS = 3; // between askings for the status
const BUSY_PULSE_SECONDS = 0.7;
const SILENT_SECONDS = 10; // for the status. Any other answer may take as long as it needs
const REFRESH_SECONDS = 2; // at least, before a view is checked again,
const REST = 4; // ... and so many times as long as its last check took
const UNREACHABLE = "Not connected: the server cannot be reached. Is contourdb serve still running?";
const SILENT = "Not connected: the server is not answering.";

// `alerts` counts the moments after which every view is checked at once.
export const server = { generation: "", pictures: null, task: { notes: [] }, problem: null, alerts: 0, recoveries: 0 };
export const failures = new Map(); // by what failed
const pending = new Set(), broken = new Set(); // requests, and pictures that did not load
let pulses = 0, heard = 0;

export class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
    this.isFinal = [400, 404, 413, 422].includes(status); // asking again would not help
  }
}

function unreachable() {
  throw new Failure(UNREACHABLE);
}

async function eachLine(response, onLine) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read().catch(unreachable)).done;) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const line of lines.map((text) => JSON.parse(text))) {
      if (line.detail) throw new Failure(line.detail, 400);
      if (line.search) return line;
      onLine(line);
    }
  }
  unreachable();
}

// `as` is how the answer is read: json, text or blob. With `onLine`, that gets each line but the last.
export async function ask(path, { as = "json", onLine, parameters = {}, signal, ...options } = {}) {
  const url = new URL(`api/${path}`, document.baseURI), stop = new AbortController();
  for (const [name, given] of Object.entries(parameters)) for (const value of [given].flat()) if (value !== "") url.searchParams.append(name, value);
  signal?.throwIfAborted();
  signal?.addEventListener("abort", () => stop.abort());
  pending.add(stop);
  try {
    const response = await fetch(url, { ...options, signal: stop.signal }).catch(unreachable);
    if (!response.ok) {
      const refusal = await response.json().catch(() => ({}));
      if (response.status === 401) throw new Failure("This server needs its token.", 401);
      throw new Failure(refusal.detail ?? `The server answered with status ${response.status}.`, response.status);
    }
    const answer = await (onLine ? eachLine(response, onLine) : response[as]().catch(unreachable));
    signal?.throwIfAborted();
    return answer;
  } finally {
    pending.delete(stop);
  }
}

export const FILTERS = ["under", "name", "text", "rating", "after", "before"];
export const filters = () => Object.fromEntries(FILTERS.map((name) => [name, state[name]]));

function report(source, failure) {
  if (failure) failures.set(source, failure);
  else if (!failures.delete(source)) return;
  if (failure?.status === 0) pulse();
  render();
}

// Runs what a button does, and shows its failure.
export async function attempt(work) {
  report(attempt, null);
  await work().catch((failure) => report(attempt, failure));
}

// Gives a function that keeps a view true. A new key starts `work(signal, true)`, and drops the work before.
// The same key checks again now and then with `work(signal, false)`; with `once`, only after a failure.
export function loader(work, { once = false } = {}) {
  let key, stop, running, last; // `last` is null while it runs

  async function run(signal, isNew) {
    await null; // so that work never starts in the middle of a render
    const { alerts, generation } = server, began = performance.now();
    const failure = signal.aborted || await work(signal, isNew).then(() => null, (error) => error);
    if (signal.aborted) return;
    const now = performance.now(), rest = Math.max(1000 * REFRESH_SECONDS, isNew || failure ? 0 : REST * (now - began));
    last = { alerts, generation, failure, until: now + rest };
    report(work, failure);
  }

  function isDue() {
    if (!last || server.problem || (once && !last.failure)) return false;
    if (last.failure?.isFinal) return last.generation !== server.generation;
    return last.alerts !== server.alerts || performance.now() > last.until;
  }

  return (...given) => {
    const isNew = key !== (key = JSON.stringify(given));
    if (!isNew && !isDue()) return running;
    if (isNew) failures.delete(work);
    stop?.abort();
    [stop, last] = [new AbortController(), null];
    return (running = run(stop.signal, isNew));
  };
}

// Asks for the status. With `alert`, every view is then checked.
export async function pulse(alert = false) {
  const number = ++pulses, stop = new AbortController(), timer = setTimeout(() => stop.abort(), 1000 * SILENT_SECONDS);
  const said = await ask("status", { signal: stop.signal }).catch((error) => ({ problem: stop.signal.aborted ? new Failure(SILENT) : error }));
  clearTimeout(timer);
  if (alert) server.alerts++;
  if (number > heard) {
    heard = number;
    if (!said.problem && (server.problem || said.task.running !== server.task.running)) server.alerts++;
    if (!said.problem && server.problem) recover();
    Object.assign(server, { problem: null }, said);
  }
  render();
}

// What was asked of a server that went away may never be answered.
function recover() {
  server.recoveries++;
  for (const stop of pending) stop.abort();
  for (const image of broken) for (const name of ["src", "href"]) if (image.hasAttribute(name)) image.setAttribute(name, image.getAttribute(name));
  broken.clear();
  for (const [source, { isFinal }] of failures) if (!isFinal) failures.delete(source);
}

// Starts long work on the server: index, groups or motifs.
export const startTask = (route) => attempt(async () => {
  await ask(`${route}?wait=false`, { method: "POST" });
  heard = ++pulses;
  server.task = { running: "starting", stage: "Starting" };
  render();
  await pulse();
});

export function keepInTouch() {
  let asked = performance.now(), isAsking = false;
  setInterval(async () => {
    const seconds = server.task.running || server.problem || !server.pictures ? BUSY_PULSE_SECONDS : PULSE_SECONDS;
    if (document.hidden || isAsking || performance.now() - asked < 1000 * seconds) return;
    isAsking = true;
    await pulse();
    [asked, isAsking] = [performance.now(), false];
  }, 250);
  addEventListener("error", ({ target }) => target.matches?.("img, image") && broken.add(target), true);
  for (const event of ["focus", "visibilitychange"]) addEventListener(event, () => document.hidden || pulse(true));
}
