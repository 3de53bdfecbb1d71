// Motifs: each thing that recurs, with its finds in a row.
import { card, searchFrom, titleOf, withFolders } from "./cards.js";
import { $, counted, element } from "./dom.js";
import { listView, moreOf } from "./lists.js";
import { nameOf } from "./names.js";
import { go } from "./state.js";

function find(one) {
  const name = nameOf(one, { box: one.box });
  const search = element("button", { textContent: "Search from this", ariaLabel: `Search from this: ${titleOf(one)}`, onclick: () => searchFrom(name) });
  return element("div", { className: "file" }, card(one, () => go({ open: name })), !one.mark && element("div", { className: "feedback" }, search));
}

listView("motifs", {
  section: (motif) => element("div", { className: "group" },
    element("h2", { textContent: `Motif ${motif.motif} · in ${counted(motif.spread, "picture")}` }),
    element("div", { className: "files" }, ...withFolders(motif.finds).map(find), moreOf(motif, motif.finds.length))),
  show(answer) {
    $("find-motifs").hidden = answer?.current ?? true;
    if ($("find-motifs").hidden) return answer?.summary ?? "";
    return `${answer.total ? answer.summary : "None so far."} Some pictures have not been looked at yet.`;
  },
});
