// What the lists of groups and of motifs share.
import { $, element, fill, keepingPlace, say, sayWithCode } from "./dom.js";
import { listed, withItem } from "./names.js";
import { ask, filters, loader } from "./server.js";
import { addView, change, state } from "./state.js";

const STEP = 20, MOST_SHOWN = 1000, FIRST_FILES = 12;

export const moreOf = ({ key, size }, shown) => shown < size && element("button", { textContent: "Show more of these", onclick: () => change({ more: withItem(state.more, key) }) });

// Keeps the list of the view `name` true. `show` gets each answer, or null for none, and gives what to say of it.
export function listView(name, { parameters = () => ({}), section, show }) {
  const list = $(`${name}-list`), status = $(`${name}-status`), more = $(`more-${name}`);
  let subject; // of what is listed

  function draw(answer, said = "") {
    const entries = answer?.[name] ?? [], rest = entries.length === MOST_SHOWN ? " Use the filters to reach the rest." : "";
    keepingPlace(list, () => {
      sayWithCode(status, said + show(answer) + rest);
      fill(list, entries, section);
    });
    more.hidden = entries.length >= Math.min(answer?.total ?? 0, MOST_SHOWN);
  }

  const load = loader(async (signal) => {
    if (state.view !== name) return;
    const asked = { ...parameters(), ...filters() }, count = Math.min(state[name], MOST_SHOWN) || STEP;
    if (subject !== (subject = JSON.stringify(asked))) draw(null, "Loading…");
    draw(await ask(name, { parameters: { ...asked, count, most: FIRST_FILES, more: listed(state.more) }, signal }).catch((error) => {
      if (!signal.aborted && !list.children.length) say(status, "");
      if (error.isFinal) draw(null);
      throw error;
    }));
  });

  more.onclick = () => change({ [name]: state[name] + STEP });
  addView(() => load(state.view, parameters(), filters(), state[name], state.more));
}
