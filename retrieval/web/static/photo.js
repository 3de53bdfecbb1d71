// The query photo, and the box dragged on it.
import { $, ARROWS, onDrag, setAttributes } from "./dom.js";
import { pictureRoute } from "./names.js";
import { ask, attempt, Failure, loader, server } from "./server.js";
import { addView, change, go, reset, state } from "./state.js";
import { isUpload, keepUpload, upload } from "./uploads.js";

const SMALLEST_BOX = 0.02; // of the long side: less is a click

let loaded = null; // its name and size
let moving = null, anchor = null; // a box that is not settled yet, and where its drag began

const boxNow = () => moving ?? (/^\d+(,\d+){3}$/.test(state.box) ? state.box.split(",").map(Number) : null);

function paint() {
  const ready = loaded?.name === state.photo, box = ready && boxNow(), [x0, y0, x1, y1] = box || [0, 0, 0, 0];
  setAttributes($("photo"), { visibility: ready ? "visible" : "hidden" });
  setAttributes($("box"), { x: x0, y: y0, width: Math.max(x1 - x0, 0), height: Math.max(y1 - y0, 0) });
  $("shade").setAttribute("d", box ? `M0 0H${loaded.size[0]}V${loaded.size[1]}H0ZM${x0} ${y0}H${x1}V${y1}H${x0}Z` : "");
  $("photo-hint").hidden = ready;
  $("photo-mark").hidden = !ready || !loaded.mark;
  $("whole").disabled = !box;
  $("no-photo").disabled = !state.photo;
  $("about").disabled = !ready || isUpload(state.photo);
}

const load = loader(async (signal) => {
  const name = state.photo;
  if (state.view !== "search" || state.use !== "photo" || !name || (isUpload(name) && loaded?.name === name)) return;
  const { width, height, mark, url } = await (isUpload(name) ? ask("preview", { method: "POST", body: await upload(name), signal }) : ask(pictureRoute(name), { signal }));
  if (loaded?.name !== name) {
    setAttributes($("photo"), { viewBox: `0 0 ${width} ${height}` });
    setAttributes($("photo-image"), { href: url ?? `api/${pictureRoute(name, "image")}`, width, height });
  }
  loaded = { name, size: [width, height], mark };
  $("photo-mark").textContent = mark;
  paint();
});

export function useFile(file) {
  if (file) attempt(async () => {
    if (state.view !== "search") go({ view: "search" });
    if (file.size > server.upload_limit) throw new Failure(`This file is past the limit of ${server.upload_limit / 1e6} MB.`, 413);
    const photo = await keepUpload(file).catch(() => Promise.reject(new Failure("That file cannot be read. Has it moved, or is it a folder?", 400)));
    go({ ...reset("box", "top", "mode", "like", "unlike"), use: "photo", photo });
  });
}

function span(one, other) {
  const sides = (pick) => loaded.size.map((side, axis) => Math.min(Math.max(pick(one[axis], other[axis]), 0), side));
  moving = [...sides(Math.min), ...sides(Math.max)].map(Math.round);
  paint();
}

function settle() {
  const box = boxNow(), large = box && Math.min(box[2] - box[0], box[3] - box[1]) >= SMALLEST_BOX * Math.max(...loaded.size);
  moving = null;
  change({ box: large ? String(box) : "", ...reset("top") });
}

onDrag($("photo"), { start: (point) => span((anchor = point), point), move: (point) => span(anchor, point), end: settle });
$("photo").onblur = () => moving && settle();
$("photo").onkeydown = (event) => {
  const arrow = ARROWS[event.key];
  if (event.key === "Enter") settle();
  if (!arrow || event.altKey || event.metaKey) return;
  event.preventDefault();
  const box = boxNow(), { size } = loaded;
  const corners = box ? [box.slice(0, 2), box.slice(2)] : [0.25, 0.75].map((share) => size.map((side) => share * side));
  const moved = corners.map((corner) => corner.map((at, axis) => at + (arrow[axis] * size[axis]) / 40));
  span(event.shiftKey ? corners[0] : moved[0], moved[1]);
};
$("whole").onclick = () => change(reset("box"));
$("no-photo").onclick = () => go(reset("photo", "box"));
$("about").onclick = () => go({ open: state.photo });
$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  useFile(target.files[0]);
  target.value = "";
};
addView(() => {
  paint();
  load(state.view === "search" && state.use === "photo" && state.photo);
});
