// The drawing pad. In the state, a drawing is its strokes between dots, with two letters for a number.
import { $, ARROWS, onDrag, setAttributes } from "./dom.js";
import { addView, change, reset, state } from "./state.js";

const SIDE = 600;
const KEY_STEP = 15;

const encoded = (stroke) => stroke.flat().map((number) => number.toString(36).padStart(2, "0")).join("");
const pointOf = (text) => [text.slice(0, 2), text.slice(2)].map((number) => parseInt(number, 36));
const extended = (drawing, stroke) => (drawing ? `${drawing}.` : "") + encoded(stroke);

export const strokes = () => state.strokes.split(".").map((text) => text.match(/[0-9a-z]{4}/g)?.map(pointOf)).filter(Boolean);

const past = [], undone = [];
let pen = [SIDE / 2, SIDE / 2];
let stroke = null; // while the pen is down: its points, and the drawing that was there before
let drawn = ""; // what the pad last made the state's drawing

function paint() {
  if (state.strokes !== drawn) { // the history has moved
    [drawn, stroke] = [state.strokes, null];
    past.length = undone.length = 0;
  }
  const lines = [...strokes(), ...(stroke ? [stroke.points] : [])];
  $("ink").setAttribute("d", lines.map((points) => `M${points.join("L")}`).join(""));
  setAttributes($("pen"), { cx: pen[0], cy: pen[1], opacity: stroke ? 1 : 0.5 });
  $("pad-hint").hidden = lines.length > 0;
  $("undo").disabled = !past.length && !state.strokes;
  $("redo").disabled = !undone.length;
  $("clear").disabled = !state.strokes;
}

const show = (drawing) => change({ strokes: (drawn = drawing), ...reset("top") });

function commit(drawing) {
  past.push(state.strokes);
  undone.length = 0;
  show(drawing);
}

function start(point) {
  stroke = { points: [(pen = point)], before: state.strokes };
  paint();
}

function move(point) {
  if (String(point) !== String(pen)) stroke?.points.push(point);
  pen = point;
  paint();
}

// The stroke so far becomes part of the drawing, as one step to undo however often this is called.
function keep() {
  if (stroke?.points.length > 1) (state.strokes === stroke.before ? commit : show)(extended(stroke.before, stroke.points));
}

function end() {
  keep();
  stroke = null;
  paint();
}

onDrag($("pad"), { start, move, end });
$("pad").onblur = end;
$("pad").onkeydown = (event) => {
  const arrow = ARROWS[event.key];
  if (event.altKey || event.metaKey || !(arrow || event.key === " ")) return;
  event.preventDefault();
  if (!arrow) return stroke ? end() : start(pen);
  move(pen.map((at, axis) => Math.min(Math.max(at + KEY_STEP * arrow[axis], 0), SIDE)));
  keep();
};
$("undo").onclick = () => {
  stroke = null;
  undone.push(state.strokes);
  show(past.pop() ?? state.strokes.split(".").slice(0, -1).join("."));
};
$("redo").onclick = () => {
  stroke = null;
  past.push(state.strokes);
  show(undone.pop());
};
$("clear").onclick = () => {
  stroke = null;
  commit("");
};
addView(paint);
