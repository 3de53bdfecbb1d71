// The frame about the views: the tabs, the count, and an empty collection.
import "./browse.js";
import "./compare.js";
import "./detail.js";
import { $, all, counted, say } from "./dom.js";
import "./examples.js";
import "./filters.js";
import "./groups.js";
import "./hits.js";
import "./motifs.js";
import "./query.js";
import "./notices.js"; // last: it follows the dialogs
import { keepInTouch, pulse, server, startTask } from "./server.js";
import { address, addView, arrive, closeDialogs, go, state } from "./state.js";

const tabs = all("nav a").map((link) => [link, link.hash.slice(1)]);

addView(() => {
  const { pictures, task } = server, empty = pictures === 0 && !task.running;
  for (const [link, view] of tabs) {
    $(`${view}-view`).hidden = view !== state.view || empty;
    Object.assign(link, { ariaCurrent: view === state.view ? "page" : null, href: address({ view }) });
  }
  say($("count"), pictures === null ? "" : counted(pictures, "picture"));
  $("empty").hidden = !empty;
  say($("empty").lastElementChild, server.to_index ?? "");
  for (const button of all("[data-task]")) button.ariaDisabled = Boolean(task.running);
});

for (const [link, view] of tabs) {
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (view !== state.view) go({ view });
  };
}
for (const button of all("[data-task]")) button.onclick = () => server.task.running || startTask(button.dataset.task);
for (const dialog of all("dialog")) {
  dialog.querySelector(".close").onclick = closeDialogs;
  dialog.oncancel = (event) => {
    event.preventDefault();
    closeDialogs();
  };
}
arrive(pulse());
keepInTouch();
