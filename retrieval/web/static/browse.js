// The collection's pictures and groups, a page at a time.
import { $, card, counted, element, json } from "./common.js";

const POLL_MILLISECONDS = 2000;

// Returns a function that loads the first page again.
function pager({ path, list, more, status, describe, make }) {
  let loads = 0;
  async function load(start) {
    const mine = ++loads;
    if (!list.children.length) status.textContent = "Loading…";
    const page = await json(`${path}?start=${start}`).catch((error) => error);
    if (mine !== loads) return;
    status.classList.toggle("error", page instanceof Error);
    if (page instanceof Error) return void (status.textContent = page.message);
    list[start ? "append" : "replaceChildren"](...page[path].map(make));
    status.textContent = describe(page);
    more.hidden = list.children.length >= page.total;
  }
  more.onclick = () => load(list.children.length);
  return () => load(0);
}

export function makeBrowser(searchFrom) {
  const pictureCard = (picture) => card(
    element("img", { src: `/api/pictures/${picture.id}/thumbnail`, alt: "", loading: "lazy" }),
    picture.name + (picture.page ? `, page ${picture.page}` : ""),
    () => searchFrom(picture),
  );

  const browse = pager({
    path: "pictures", list: $("pictures"), more: $("more-pictures"), status: $("browse-status"), make: pictureCard,
    describe: ({ total }) => total
      ? `${counted(total, "picture")}. Choose one to search with it.`
      : "This collection is empty. Add to it with: contourdb index FOLDER",
  });

  const groups = pager({
    path: "groups", list: $("group-list"), more: $("more-groups"), status: $("groups-status"),
    make: ({ heading, pictures }) => element("section", { className: "group" },
      element("h2", { textContent: `${heading} · ${pictures.length}` }),
      element("div", {}, ...pictures.map(pictureCard))),
    describe({ total, waiting }) {
      $("find-groups").hidden = !waiting;
      const rest = waiting ? ` Not matched yet: ${counted(waiting, "picture")}.` : "";
      return `${total ? counted(total, "group") : "No groups"} of duplicates, edits or one scene.${rest}`;
    },
  });

  $("find-groups").onclick = async ({ target }) => {
    const poll = setInterval(groups, POLL_MILLISECONDS);
    Object.assign(target, { disabled: true, textContent: "Matching…" });
    const outcome = await json("groups", { method: "POST" }).catch((error) => error);
    clearInterval(poll);
    Object.assign(target, { disabled: false, textContent: "Find groups" });
    await groups();
    if (outcome instanceof Error) $("groups-status").textContent = outcome.message;
  };

  return { browse, groups };
}
