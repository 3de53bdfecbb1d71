// The collection's pictures in order of path, from any place in it.
import { card, choose, withFolders } from "./cards.js";
import { $, counted, fill, keepingPlace, say } from "./dom.js";
import { ask, filters, loader } from "./server.js";
import { addView, change, reset, state } from "./state.js";

const STEP = 60, MOST_SHOWN = 960;

// The whole stretch is asked for each time, so pictures that were indexed meanwhile fall into place.
const load = loader(async (signal, isNew) => {
  if (state.view !== "browse") return;
  const { start } = state, count = Math.min(state.count, MOST_SHOWN) || STEP;
  if (isNew && !$("pictures").children.length) say($("browse-status"), "Loading…");
  const { total, notes, pictures } = await ask("pictures", { parameters: { start, count, ...filters() }, signal }).catch((error) => {
    if (!signal.aborted && isNew) say($("browse-status"), "");
    if (error.isFinal) {
      $("pictures").replaceChildren();
      $("jump").hidden = $("earlier-pictures").hidden = $("more-pictures").hidden = true;
    }
    throw error;
  });
  if (start && start >= total) return void change({ start: Math.max(total - count, 0) });
  const range = total > pictures.length ? `${(start + 1).toLocaleString()} to ${(start + pictures.length).toLocaleString()} of ` : "";
  keepingPlace($("pictures"), () => {
    fill($("pictures"), withFolders(pictures), (picture) => card(picture, () => choose(picture), picture.when));
    say($("browse-status"), [total ? `${range}${counted(total, "picture")}. Choose one to search with it.` : "No picture passes the filters.", ...notes].join(" "));
    $("earlier-pictures").hidden = !start;
  });
  $("more-pictures").hidden = start + pictures.length >= total;
  $("jump").hidden = total <= STEP;
  [$("jump-slider").max, $("jump-number").max] = [total - STEP + 1, total]; // the slider ends on a full screen
  if (isNew) $("jump-slider").value = $("jump-number").value = start + 1;
});

addView(() => load(state.view, state.start, state.count, filters()));

// Past MOST_SHOWN, the far end is let go.
$("more-pictures").onclick = () => {
  const count = Math.min(state.count + STEP, MOST_SHOWN);
  change({ start: state.start + state.count + STEP - count, count });
};
$("earlier-pictures").onclick = () => {
  const step = Math.min(STEP, state.start);
  change({ start: state.start - step, count: Math.min(state.count + step, MOST_SHOWN) });
};
$("jump-slider").oninput = ({ target }) => ($("jump-number").value = target.value);
$("jump-slider").onchange = $("jump-number").onchange = ({ target }) => {
  change({ start: Math.min(Math.max(Math.round(target.value), 1), target.max) - 1, ...reset("count") });
};
