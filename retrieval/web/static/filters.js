// The filters, which narrow every view.
import { $, debounced, element, fill } from "./dom.js";
import { ask, FILTERS, filters } from "./server.js";
import { addView, change, reset, state } from "./state.js";

const form = $("filters");
let shown = {};

// The form has the last day that is wanted, and the API the first that is not.
function shifted(day, by) {
  const date = new Date(Date.parse(day) + by * 86_400_000);
  return isNaN(date) ? day : date.toISOString().slice(0, 10);
}

const asTyped = (values) => ({ ...values, before: shifted(values.before, -1) });

export function described(values) {
  const { under, name, text, rating, after, before } = asTyped(values);
  return [under && `folder ${under}`, name && `name ${name}`, text && `caption or keyword “${text}”`, rating && `rating ${rating} or more`,
    after && `taken from ${after}`, before && `taken until ${before}`].filter(Boolean);
}

function toggle(open) {
  form.hidden = !open;
  $("show-filters").ariaExpanded = open;
}

function apply(typed = Object.fromEntries(new FormData(form))) {
  const { before } = form.elements;
  before.setCustomValidity(typed.before >= "1000" && typed.before < typed.after ? "The last day is before the first." : "");
  if (before.validity.customError) return void before.reportValidity();
  const values = { ...typed, before: shifted(typed.before, 1) };
  if (FILTERS.some((name) => values[name] !== state[name])) change({ ...values, ...reset("start", "count", "groups", "motifs", "more", "top") });
}

async function suggest() {
  const folders = await ask("folders", { parameters: { under: form.elements.under.value } }).catch(() => []);
  fill($("folders"), folders, (value) => element("option", { value }));
}

addView(() => {
  const used = FILTERS.filter((name) => state[name]).length, typed = asTyped(filters());
  for (const name of FILTERS) if (shown[name] !== state[name] && form.elements[name].value !== typed[name]) form.elements[name].value = typed[name];
  shown = filters();
  $("show-filters").textContent = used ? `Filters (${used})` : "Filters";
  $("show-filters").classList.toggle("primary", used > 0);
});

$("show-filters").onclick = () => toggle(form.hidden);
form.onchange = () => apply();
form.onreset = () => apply(reset(...FILTERS));
form.addEventListener("keydown", ({ key }) => key === "Enter" && apply());
form.elements.name.oninput = form.elements.text.oninput = debounced(apply, 400);
form.elements.under.onfocus = form.elements.under.oninput = debounced(suggest, 150);
toggle(matchMedia("(min-width: 761px) and (min-height: 700px)").matches);
