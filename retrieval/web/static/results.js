// Running searches, the grid of hits, and one hit beside its query.
import { $, baseName, card, counted, element, json, parseSvg, request } from "./common.js";

export function makeResults(searchFrom) {
  let wanted = null, running = false, found = null, opened = null;

  function tell(title, text, failed = false) {
    const message = $("message");
    [message.firstChild.textContent, message.lastChild.textContent] = [title, text];
    message.classList.toggle("error", failed);
    message.hidden = false;
    $("status").textContent = "";
    $("hits").replaceChildren();
    $("results").ariaBusy = false;
  }

  function stop(...message) {
    wanted = null;
    tell(...message);
  }

  function wait(text) {
    wanted = null;
    $("results").ariaBusy = true;
    $("status").textContent = text;
  }

  // One request at a time, and an answer is shown only if its query is still the newest.
  async function search(query) {
    wait("Searching…");
    wanted = query;
    if (running) return;
    running = true;
    while (wanted) {
      const { path, parameters, ...options } = (query = wanted), began = performance.now();
      const answer = await json(`${path}?${new URLSearchParams(parameters)}`, { method: "POST", ...options }).catch((error) => error);
      if (query !== wanted) continue;
      wanted = null;
      if (answer instanceof Error) tell("That could not be searched", answer.message, true);
      else show(answer, performance.now() - began);
    }
    running = false;
  }

  function show(answer, milliseconds) {
    const { hits, notes, mode } = (found = answer), verified = hits.filter((hit) => hit.confident).length;
    if (!hits.length) return tell("No match", notes.join(" ") || "Nothing was verified. Turn off “Verified matches only” to see the nearest pictures.");
    const verdict = verified ? `${counted(verified, "picture")} verified.` : "No verified match. These are the nearest pictures.";
    const how = `Searched by ${mode === "shape" ? "outline" : "photo"} in ${Math.round(milliseconds)} ms.`;
    $("status").textContent = [verdict, how, ...notes].join(" ");
    $("results").ariaBusy = false;
    $("message").hidden = true;
    $("hits").replaceChildren(...hits.map((hit) => {
      const made = card(parseSvg(hit.svg), hit.name, () => open(hit));
      made.append(element("span", { className: "facts", textContent: facts(hit) }));
      made.classList.toggle("verified", hit.confident);
      return made;
    }));
  }

  const facts = (hit) => [hit.score.toFixed(2), hit.remarks].filter(Boolean).join(" · ");

  async function open(hit) {
    if (!hit) return;
    opened = hit;
    $("detail-name").textContent = `${hit.rank}. ${baseName(hit.name)}`;
    $("detail-facts").textContent = `${facts(hit)} · proposed by ${hit.sources.join(", ")} · ${hit.name}`;
    $("previous").disabled = hit.rank === 1;
    $("next").disabled = hit.rank === found.hits.length;
    $("pair").textContent = "Loading…";
    if (!$("detail").open) $("detail").showModal();
    const drawn = await request(`searches/${found.search}/hits/${hit.rank}`)
      .then(async (response) => parseSvg(await response.text()), (error) => error.message);
    if (hit === opened) $("pair").replaceChildren(drawn);
  }

  $("previous").onclick = () => open(found.hits[opened.rank - 2]);
  $("next").onclick = () => open(found.hits[opened.rank]);
  $("close").onclick = () => $("detail").close();
  $("again").onclick = () => {
    $("detail").close();
    searchFrom(opened);
  };
  document.addEventListener("keydown", ({ key }) => {
    if ($("detail").open) $({ ArrowLeft: "previous", ArrowRight: "next" }[key])?.click();
  });

  return { search, stop, wait };
}
