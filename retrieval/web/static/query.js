// The rest of the query's panel: words, options, and the keys and drops that reach it.
import { $, all, debounced, say } from "./dom.js";
import "./pad.js";
import { useFile } from "./photo.js";
import { server } from "./server.js";
import { addView, change, reset, state } from "./state.js";

const options = all("#options input");
let shownWords;

function showHint() {
  $("words-hint").hidden = !server.to_add_words || !($("words").value || document.activeElement === $("words"));
  say($("words-hint").lastElementChild, server.to_add_words ?? "");
}

addView(() => {
  for (const button of all("[data-use]")) {
    button.ariaPressed = button.dataset.use === state.use;
    $(`${button.dataset.use}-panel`).hidden = button.dataset.use !== state.use;
  }
  for (const input of options) input.checked = input.type === "radio" ? input.value === state.mode : state[input.name];
  $("modes").hidden = state.use !== "photo";
  if (shownWords !== state.words) $("words").value = shownWords = state.words;
  showHint();
});

for (const button of all("[data-use]")) button.onclick = () => change({ use: button.dataset.use, ...reset("top") });
for (const input of options) input.onchange = () => change({ [input.name]: input.type === "radio" ? input.value : input.checked });
$("options").open = matchMedia("(min-width: 761px) and (min-height: 501px)").matches;

const useWords = () => $("words").value !== state.words && change({ words: $("words").value, ...reset("top") });
$("words").oninput = debounced(useWords, 400);
$("words").addEventListener("change", useWords);
$("words").onfocus = showHint;

// Keys act only on what can be seen.
const inSight = () => !$("search-view").hidden && !state.open && !state.compare;

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase(), typing = event.target.matches("input:not([type=checkbox], [type=radio])");
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || typing || !inSight() || state.use !== "drawing") return;
  event.preventDefault();
  $(key === "y" || event.shiftKey ? "redo" : "undo").click();
});
document.addEventListener("paste", (event) => inSight() && useFile(event.clipboardData.files[0]));
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  const welcome = !state.open && !state.compare;
  document.body.classList.toggle("dropping", welcome && event.type === "dragover");
  if (welcome && event.type === "drop") useFile(event.dataTransfer.files[0]);
};
