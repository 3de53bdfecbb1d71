// Groups, for cleaning up. The page deletes nothing.
import { card, choose, folderOf } from "./cards.js";
import { $, all, copy, counted, element, joined, save, say } from "./dom.js";
import { listView, moreOf } from "./lists.js";
import { nameOf } from "./names.js";
import { ask, attempt, filters } from "./server.js";
import { addView, go, render, reset, state } from "./state.js";

const MEANINGS = {
  duplicate: "The one to keep contains the others, with their metadata and sidecars, so they can go. This page deletes nothing.",
  edit: "Made from one picture, or nearly the same frame: cropped, turned, recoloured, retouched, or a burst. Each has something that the others lack, so none is spare.",
  scene: "Other views of one place or object.",
};

let shown = [];

// Whether a file is kept or spare, and what only it has.
function verdicts({ spare, identical, facts }) {
  const role = facts.kind === "duplicate" && { className: spare ? "spare" : "keep", textContent: joined(spare ? "Spare" : "Keep", identical && "identical bytes") };
  return [role, facts["only it has"] && { className: "unique", textContent: `Only it has ${facts["only it has"]}.` }].filter(Boolean);
}

export const verdictsOf = (name) => shown.flatMap((group) => group.pictures).filter((one) => nameOf(one) === name).slice(0, 1).flatMap(verdicts);

function file(picture, group) {
  const { pixels, size, taken, modified } = picture.facts;
  const choice = element("input", { type: "checkbox", value: nameOf(picture), onchange: compareChosen });
  return element("div", { className: "file" },
    card(picture, () => choose(picture)),
    ...verdicts(picture).map((one) => element("p", one)),
    element("p", { textContent: joined(pixels.replace("x", " × "), size !== "-" && size) }),
    element("p", { textContent: taken !== "-" ? `Taken ${taken}` : modified !== "-" ? `Modified ${modified}` : "" }),
    picture.spans && !picture.identical && element("p", { textContent: picture.facts.note }),
    element("p", { className: "folder", textContent: folderOf(picture) }),
    picture.status === "present" && group.size > 2 && element("label", {}, choice, "Compare"));
}

const compare = (names) => go({ compare: names.join("~") });

function compareChosen() {
  const chosen = all("#groups-list :checked");
  if (chosen.length < 2) return;
  compare(chosen.map((input) => input.value));
  for (const input of chosen) input.checked = false;
}

function section(group) {
  const two = group.pictures.filter(({ status }) => status === "present").slice(0, 2).map((one) => nameOf(one));
  return element("div", { className: "group" },
    element("div", { className: "title" },
      element("h2", { textContent: `${group.heading} · ${group.size.toLocaleString()}` }),
      two.length === 2 && element("button", { textContent: group.size > 2 ? "Compare first two" : "Compare", onclick: () => compare(two) })),
    element("div", { className: "files" }, ...group.pictures.map((picture) => file(picture, group))),
    moreOf(group, group.pictures.length));
}

listView("groups", {
  parameters: () => ({ kind: state.kind }),
  section,
  show(answer) {
    shown = answer?.groups ?? [];
    if (state.compare) queueMicrotask(render);
    $("find-groups").hidden = !answer?.waiting;
    $("spare").hidden = state.kind !== "duplicate" || !answer?.total;
    return [answer?.summary, answer?.unreachable && "Update takes in what has changed.", answer?.waiting && `Not matched yet: ${counted(answer.waiting, "picture")}.`].filter(Boolean).join(" ");
  },
});

addView(() => {
  for (const button of all("button[data-kind]")) button.ariaPressed = button.dataset.kind === state.kind;
  say($("kind-meaning"), MEANINGS[state.kind]);
});

const spareList = (as) => ask("groups/spare", { as, parameters: filters() });

for (const button of all("button[data-kind]")) button.onclick = () => go({ kind: button.dataset.kind, ...reset("groups", "more") });
$("copy-spare").onclick = ({ target }) => attempt(async () => copy(await spareList("text"), target));
$("download-spare").onclick = () => attempt(async () => save(await spareList("blob"), "spare-files.txt"));
