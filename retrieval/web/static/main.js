// Wires the query panels, the results and the views together.
import { makeBrowser } from "./browse.js";
import { $, counted, json } from "./common.js";
import { makePad } from "./pad.js";
import { makePhoto } from "./photo.js";
import { makeResults } from "./results.js";

const VIEWS = ["search", "browse", "groups"];
const INVITATIONS = {
  drawing: ["Draw what you are looking for", "Sketch its outline: a mug, a swan, a logo. The pictures that show it appear here after each stroke."],
  photo: ["Search with a photo", "Drop one anywhere on this page. Then drag a box on it to look for just that part."],
};

let kind = "drawing";
const results = makeResults(searchFrom);
const loaders = makeBrowser(searchFrom);
const photo = makePhoto(search);
const queries = { drawing: makePad(search), photo: photo.query };

function search() {
  const query = queries[kind]();
  if (!query) return results.stop(...INVITATIONS[kind]);
  const chosen = { mirror: $("mirror").checked, any_rotation: $("any-rotation").checked, confident: $("confident").checked };
  results.search({ ...query, parameters: { ...chosen, ...query.parameters } });
}

function use(chosen) {
  kind = chosen;
  for (const name of Object.keys(queries)) {
    $(`use-${name}`).ariaPressed = name === kind;
    $(`${name}-panel`).hidden = name !== kind;
  }
  $("outline-option").hidden = kind !== "photo";
  location.hash = "search";
}

function searchFrom(picture) {
  use("photo");
  photo.usePicture(picture);
  scrollTo(0, 0);
}

function searchFile(file) {
  if (!file) return;
  use("photo");
  results.wait("Reading the photo…");
  photo.useFile(file).catch((error) => results.stop("That file could not be used", error.message, true));
}

function route() {
  const shown = VIEWS.find((view) => location.hash === `#${view}`) ?? "search";
  for (const view of VIEWS) {
    $(`${view}-view`).hidden = view !== shown;
    document.querySelector(`nav [href="#${view}"]`).ariaCurrent = view === shown ? "page" : null;
  }
  loaders[shown]?.();
  json("pictures?count=1").then(({ total }) => ($("count").textContent = counted(total, "picture")), () => {});
}

for (const name of Object.keys(queries)) {
  $(`use-${name}`).onclick = () => {
    use(name);
    search();
  };
}
$("options").onchange = search;
$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  searchFile(target.files[0]);
  target.value = "";
};
document.onpaste = (event) => searchFile(event.clipboardData.files[0]);
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop") searchFile(event.dataTransfer.files[0]);
};
document.onkeydown = (event) => {
  if ((event.ctrlKey || event.metaKey) && event.key === "z" && kind === "drawing") $("undo").click();
};
onhashchange = route;
route();
search();
