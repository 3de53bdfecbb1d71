// The drawing pad.
import { $, ARROWS, onDrag, setAttributes } from "./common.js";

const SIDE = 600;
const KEY_STEP = 15;

export function makePad(onChange) {
  let strokes = [], current = null, pen = [SIDE / 2, SIDE / 2];
  const history = [];

  function paint() {
    const all = current ? [...strokes, current] : strokes;
    $("ink").setAttribute("d", all.map((stroke) => `M${stroke.join("L")}`).join(""));
    setAttributes($("pen"), { cx: pen[0], cy: pen[1], opacity: current ? 1 : 0.5 });
    $("pad-hint").hidden = all.length > 0;
    $("undo").disabled = !history.length;
    $("clear").disabled = !strokes.length;
  }

  function show(next) {
    strokes = next;
    paint();
    onChange();
  }

  function commit(next) {
    history.push(strokes);
    show(next);
  }

  function start(point) {
    current = [(pen = point)];
    paint();
  }

  function move(point) {
    pen = point;
    current?.push(point);
    paint();
  }

  function end() {
    const stroke = current;
    current = null;
    if (stroke?.length > 1) commit([...strokes, stroke]);
    else paint();
  }

  onDrag($("pad"), { start, move, end });
  $("pad").onkeydown = (event) => {
    const arrow = ARROWS[event.key];
    if (arrow) move(pen.map((at, axis) => Math.min(Math.max(at + KEY_STEP * arrow[axis], 0), SIDE)));
    else if (event.key !== " ") return;
    else if (current) end();
    else start(pen);
    event.preventDefault();
  };
  $("undo").onclick = () => show(history.pop());
  $("clear").onclick = () => commit([]);
  paint();

  return () => strokes.length > 0 && {
    path: "search/drawing",
    body: JSON.stringify({ strokes }),
    headers: { "content-type": "application/json" },
  };
}
