// What has gone wrong, and how long work is going. Both stay on the screen, also over a dialog.
import { $, say, sayWithCode } from "./dom.js";
import { attempt, failures, server } from "./server.js";
import { address, addView, render } from "./state.js";

let place, dismissed = null;
let isNews = false; // the last task's end: this page saw it run, and has not moved on
let read = null; // the notes that were dismissed

const problemNow = () => server.problem ?? [...failures.values()].at(-1);

function showProblem() {
  const problem = problemNow(), [text, button] = $("problem").children;
  if (!problem) dismissed = null;
  $("problem").hidden = !problem || (!server.problem && problem.message === dismissed);
  sayWithCode(text, problem?.message ?? "");
  say(button, problem?.status === 401 ? "Sign in" : "Dismiss");
  button.hidden = Boolean(server.problem) && problem.status !== 401;
}

function showTask() {
  const { running, stage, done, total, failed, notes = [] } = server.task, [bar, text, button] = $("task").children;
  if (running) [isNews, read] = [true, null];
  const said = notes.join("\n"), matters = said && said !== read && (isNews || failed || notes.length > 1);
  $("task").hidden = Boolean(server.problem) || !(running || matters);
  $("task").className = failed ? "error" : "";
  [bar.hidden, button.hidden] = [!running, Boolean(running)];
  if (total) Object.assign(bar, { max: total, value: done });
  else bar.removeAttribute("value");
  sayWithCode(text, running ? `${stage}${total ? ` ${done.toLocaleString()} of ${total.toLocaleString()}` : "…"}` : said);
}

addView(() => {
  const home = document.querySelector("dialog[open]") ?? document.querySelector("main");
  if ($("notices").parentNode !== home) home.append($("notices"));
  if (place !== (place = address())) {
    failures.delete(attempt);
    isNews = false;
  }
  showProblem();
  showTask();
});

$("problem").lastElementChild.onclick = () => {
  if (problemNow().status === 401) return location.reload();
  dismissed = problemNow().message;
  render();
};
$("task").lastElementChild.onclick = () => {
  read = server.task.notes.join("\n");
  render();
};
