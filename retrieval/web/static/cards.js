// A picture as a button, wherever one shows.
import { element } from "./dom.js";
import { nameOf } from "./server.js";
import { go, reset } from "./state.js";

export const folderOf = ({ name, label }) => name.slice(0, name.length - label.length);
export const titleOf = ({ label, page }) => label + (page ? `, page ${page}` : "");

export const thumbnail = ({ id }) => element("img", { src: `api/pictures/${id}/thumbnail`, alt: "", loading: "lazy" });

export function card(picture, onclick, facts = "", face = thumbnail(picture)) {
  return element("button", { className: "card", title: picture.name, onclick },
    face,
    element("span", { textContent: titleOf(picture) }),
    facts && element("span", { className: "facts", textContent: facts }),
    picture.mark && element("span", { className: "mark", textContent: picture.mark }));
}

export function searchFrom(picture) {
  go({ ...reset("box", "words", "mode", "top", "open"), view: "search", use: "photo", photo: nameOf(picture) });
}
