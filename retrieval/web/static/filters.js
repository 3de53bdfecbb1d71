// Folder, name and dates, which narrow all three views.
import { $, debounced, element, fill } from "./dom.js";
import { ask, filters } from "./server.js";
import { addView, change, reset, state } from "./state.js";

const form = $("filters"), names = Object.keys(filters());
let shown = {};

function toggle(open) {
  form.hidden = !open;
  $("show-filters").ariaExpanded = open;
}

function apply(values = Object.fromEntries(new FormData(form))) {
  if (names.some((name) => values[name] !== state[name])) change({ ...values, ...reset("start", "count", "groups", "top") });
}

async function suggest() {
  const folders = await ask("folders", { parameters: { under: form.elements.under.value } }).catch(() => []);
  fill($("folders"), folders, (value) => element("option", { value }));
}

addView(() => {
  const used = names.filter((name) => state[name]).length;
  for (const name of names) if (shown[name] !== state[name]) form.elements[name].value = state[name];
  shown = filters();
  $("show-filters").textContent = used ? `Filters (${used})` : "Filters";
  $("show-filters").classList.toggle("primary", used > 0);
});

$("show-filters").onclick = () => toggle(form.hidden);
form.onchange = () => apply();
form.onreset = () => apply(reset(...names));
form.addEventListener("keydown", ({ key }) => key === "Enter" && apply());
form.elements.name.oninput = debounced(apply, 400);
form.elements.under.onfocus = form.elements.under.oninput = debounced(suggest, 150);
toggle(matchMedia("(min-width: 761px) and (min-height: 700px)").matches);
