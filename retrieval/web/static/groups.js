// Groups, for cleaning up. The page deletes nothing.
import { card, folderOf, searchFrom } from "./cards.js";
import { $, all, copy, counted, element, fill, joined, save, say } from "./dom.js";
import { ask, attempt, filters, loader, matchPictures, nameOf, server } from "./server.js";
import { addView, change, go, reset, state } from "./state.js";

const STEP = 20, MOST_SHOWN = 1000, FIRST_FILES = 12;
const SECONDS = 180; // a large collection's scenes take a while to list
const MEANINGS = {
  duplicate: "The one to keep contains the others, with their metadata and sidecars, so they can go. This page deletes nothing.",
  edit: "Made from one picture, or nearly the same frame: cropped, turned, recoloured, retouched, or a burst. Each has something that the others lack, so none is spare.",
  scene: "Other views of one place or object.",
};

const listing = (parameters, signal) => ask("groups", { parameters: { kind: state.kind, ...filters(), ...parameters }, signal, seconds: SECONDS });

function file(picture, group) {
  const { pixels, size, taken, modified } = picture.facts, duplicate = group.kind === "duplicate";
  const choice = element("input", { type: "checkbox", value: nameOf(picture), onchange: choose });
  return element("div", { className: "file" },
    card(picture, () => searchFrom(picture)),
    duplicate && element("p", { className: picture.spare ? "spare" : "keep", textContent: joined(picture.spare ? "Spare" : "Keep", picture.identical && "identical bytes") }),
    element("p", { textContent: joined(pixels.replace("x", " × "), size !== "-" && size) }),
    element("p", { textContent: taken !== "-" ? `Taken ${taken}` : modified !== "-" ? `Modified ${modified}` : "" }),
    picture.facts["only it has"] && element("p", { className: "unique", textContent: `Only it has ${picture.facts["only it has"]}.` }),
    element("p", { className: "folder", textContent: folderOf(picture) }),
    picture.status === "present" && group.size > 2 && element("label", {}, choice, "Compare"));
}

function compare(names) {
  go({ compare: names.join("~") });
}

function choose() {
  const chosen = all("#group-list :checked");
  if (chosen.length < 2) return;
  compare(chosen.map((input) => input.value));
  for (const input of chosen) input.checked = false;
}

function section({ place, ...group }) {
  const files = element("div", { className: "files" }), more = element("button", { textContent: "Show more of these" });
  const show = ({ pictures }) => {
    fill(files, pictures, (picture) => file(picture, group));
    more.hidden = pictures.length >= group.size;
  };
  show(group);
  more.onclick = () => attempt($("groups-problem"), async () => {
    show((await listing({ start: place, count: 1, most: 5 * files.children.length })).groups[0] ?? group);
  });
  const two = group.pictures.filter(({ status }) => status === "present").slice(0, 2);
  return element("div", { className: "group" },
    element("div", { className: "title" },
      element("h2", { textContent: `${group.heading} · ${group.size.toLocaleString()}` }),
      two.length === 2 && element("button", { textContent: group.size > 2 ? "Compare first two" : "Compare", onclick: () => compare(two.map(nameOf)) })),
    files, more);
}

const load = loader($("groups-problem"), async (signal) => {
  if (state.view !== "groups") return;
  if ($("group-list").dataset.kind !== state.kind) $("group-list").replaceChildren();
  $("group-list").dataset.kind = state.kind;
  $("spare").hidden = true;
  say($("groups-status"), "Loading…");
  const { total, waiting, summary, groups } = await listing({ count: Math.min(state.groups, MOST_SHOWN) || STEP, most: FIRST_FILES }, signal).catch((error) => {
    if (!signal.aborted) say($("groups-status"), "");
    if (error.status === 400) $("group-list").replaceChildren();
    throw error;
  });
  fill($("group-list"), groups.map((group, place) => ({ ...group, place })), section);
  const rest = groups.length === MOST_SHOWN ? " Use the filters to reach the rest." : "";
  say($("groups-status"), summary + (waiting ? ` Not matched yet: ${counted(waiting, "picture")}.` : rest));
  $("find-groups").hidden = !waiting;
  $("spare").hidden = state.kind !== "duplicate" || !total;
  $("more-groups").hidden = groups.length >= Math.min(total, MOST_SHOWN);
});

addView(() => {
  const { running } = server.task;
  for (const button of all("button[data-kind]")) button.ariaPressed = button.dataset.kind === state.kind;
  Object.assign($("find-groups"), { disabled: Boolean(running), textContent: running === "matching" ? "Matching…" : "Find groups" });
  say($("kind-meaning"), MEANINGS[state.kind]);
  return load(state.view, state.kind, state.groups, filters(), running ?? server.changes);
});

const spareList = (as) => ask("groups/spare", { as, parameters: filters(), seconds: SECONDS });

for (const button of all("button[data-kind]")) button.onclick = () => go({ kind: button.dataset.kind, ...reset("groups") });
$("more-groups").onclick = () => change({ groups: state.groups + STEP });
$("find-groups").onclick = () => attempt($("groups-problem"), matchPictures);
$("copy-spare").onclick = ({ target }) => attempt($("groups-problem"), async () => copy(await spareList("text"), target));
$("download-spare").onclick = () => attempt($("groups-problem"), async () => save(await spareList("blob"), "spare-files.txt"));
