// A picture as a button, wherever one shows.
import { clock, element } from "./dom.js";
import { nameOf, partOf, pictureRoute } from "./names.js";
import { go, reset } from "./state.js";

export const folderOf = ({ name, label }) => name.slice(0, name.length - label.length);
export const titleOf = ({ label, page }) => label + (page ? `, page ${page}` : "");

export function thumbnail({ id, file = "", box }) {
  const route = box ? pictureRoute(nameOf({ id, file }, { box }), "part") : `pictures/${encodeURIComponent(id)}/thumbnail`;
  return element("img", { src: `api/${route}`, alt: "", loading: "lazy" });
}

// Gives files of one name a `within`: as much of the end of their folders as tells them apart.
export function withFolders(pictures) {
  const namesakes = new Map();
  for (const one of pictures) namesakes.set(one.label, (namesakes.get(one.label) ?? new Set()).add(folderOf(one)));
  const end = (folder, depth) => folder.split(/[/\\]/).slice(-depth - 1, -1).join("/");
  const depths = new Map([...namesakes].filter(([, folders]) => folders.size > 1).map(([label, folders]) => {
    const areApart = (depth) => new Set([...folders].map((folder) => end(folder, depth))).size === folders.size;
    return [label, [1, 2, 3].find(areApart) ?? Infinity];
  }));
  return pictures.map((one) => (depths.has(one.label) ? { ...one, within: end(folderOf(one), depths.get(one.label)) } : one));
}

export function card(picture, onclick, facts = "", face = thumbnail(picture)) {
  const { name, within, mark, time, duration } = picture, text = (className, textContent) => textContent && element("span", { className, textContent });
  const made = element("button", { className: "card", title: name, onclick },
    face, text("", titleOf(picture)), text("facts", within && `in ${within}`), text("facts", facts), text("mark", mark),
    text("time", duration && (time === null ? `Video ${clock(duration)}` : `at ${clock(time)}`)));
  made.dataset.name = nameOf(picture);
  return made;
}

export function searchFrom(name) {
  const { box, time, ...picture } = partOf(name);
  go({ ...reset("words", "mode", "top", "open", "like", "unlike"), view: "search", use: "photo", photo: nameOf(picture, { time }), box });
}

// A picture is searched with at once. A video is opened, to choose its frame.
export const choose = (picture) => (picture.duration ? go({ open: nameOf(picture) }) : searchFrom(nameOf(picture)));
