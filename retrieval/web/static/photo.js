// The query photo, and the box dragged on it.
import { $, ARROWS, json, onDrag, setAttributes } from "./common.js";

const SMALLEST_BOX = 0.02; // of the long side: less is a click

export function makePhoto(onChange) {
  let source = null, size = [0, 0], box = null, anchor = null, loads = 0;

  function paint() {
    const [x0, y0, x1, y1] = box ?? [0, 0, 0, 0];
    setAttributes($("box"), { x: x0, y: y0, width: x1 - x0, height: y1 - y0 });
    $("shade").setAttribute("d", box ? `M0 0H${size[0]}V${size[1]}H0ZM${x0} ${y0}H${x1}V${y1}H${x0}Z` : "");
    $("whole").disabled = !box;
  }

  function span(one, other) {
    const sides = (pick) => size.map((side, axis) => Math.min(Math.max(pick(one[axis], other[axis]), 0), side));
    box = [...sides(Math.min), ...sides(Math.max)].map(Math.round);
    paint();
  }

  function settle() {
    if (box && Math.min(box[2] - box[0], box[3] - box[1]) < SMALLEST_BOX * Math.max(...size)) box = null;
    paint();
    onChange();
  }

  function show(next, { width, height, url }) {
    [source, size, box] = [next, [width, height], null];
    setAttributes($("photo"), { viewBox: `0 0 ${width} ${height}`, visibility: "visible" });
    setAttributes($("photo-image"), { href: url, width, height });
    $("photo-hint").hidden = true;
    $("box-hint").hidden = false;
    settle();
  }

  onDrag($("photo"), { start: (point) => span((anchor = point), point), move: (point) => span(anchor, point), end: settle });
  $("photo").onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    if (event.key === "Enter") settle();
    if (!arrow) return;
    event.preventDefault();
    const corners = box ? [box.slice(0, 2), box.slice(2)] : [0.25, 0.75].map((share) => size.map((side) => share * side));
    const moved = corners.map((corner) => corner.map((at, axis) => at + (arrow[axis] * size[axis]) / 40));
    span(event.shiftKey ? corners[0] : moved[0], moved[1]);
  };
  $("whole").onclick = () => {
    box = null;
    settle();
  };

  return {
    query: () => source && { ...source, parameters: { ...(box && { box }), ...($("outline").checked && { mode: "shape" }) } },

    async useFile(file) {
      const load = ++loads, limit = (await json("info")).upload_limit;
      if (file.size > limit) throw new Error(`This file is past the limit of ${limit / 1e6} MB.`);
      const preview = await json("preview", { method: "POST", body: file });
      if (load === loads) show({ path: "search/photo", body: file }, preview);
    },

    usePicture({ id, width, height }) {
      loads++;
      show({ path: `search/pictures/${id}` }, { width, height, url: `/api/pictures/${id}/image` });
    },
  };
}
