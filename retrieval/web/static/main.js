// The frame about the views: the tabs, the count, the progress of long work, and an empty collection.
import "./browse.js";
import "./compare.js";
import "./detail.js";
import { $, all, counted, say } from "./dom.js";
import "./filters.js";
import "./groups.js";
import "./query.js";
import { keepInTouch, server } from "./server.js";
import { address, addView, arrive, closeDialogs, go, state } from "./state.js";

const tabs = all("nav a").map((link) => [link, link.hash.slice(1)]);

addView(() => {
  const { pictures, task, problem } = server, empty = pictures === 0 && !task.running;
  for (const [link, view] of tabs) {
    $(`${view}-view`).hidden = view !== state.view || empty;
    Object.assign(link, { ariaCurrent: view === state.view ? "page" : null, href: address({ view }) });
  }
  say($("count"), problem ? "Not connected" : pictures === null ? "" : counted(pictures, "picture"));
  $("empty").hidden = !empty;
  say($("empty").lastElementChild, server.to_index ?? "");
  showTask(task);
});

function showTask({ running, stage, done, total, failed, notes }) {
  const [bar, text] = $("task").children;
  $("task").hidden = !running && !failed && notes.length < 2; // a count alone is no news
  $("task").className = failed ? "error" : "";
  bar.hidden = !running;
  if (total) Object.assign(bar, { max: total, value: done });
  else bar.removeAttribute("value");
  say(text, running ? `${stage}${total ? ` ${done.toLocaleString()} of ${total.toLocaleString()}` : "…"}` : notes.join("\n"));
}

for (const [link, view] of tabs) {
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (view !== state.view) go({ view });
  };
}
for (const dialog of all("dialog")) {
  dialog.querySelector(".close").onclick = closeDialogs;
  dialog.oncancel = (event) => {
    event.preventDefault();
    closeDialogs();
  };
}
arrive();
keepInTouch();
