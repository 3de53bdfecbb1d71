// A video in the dialog: its timeline, and playing it, or stepping through it where the browser cannot.
import { $, clock, element, fill, say } from "./dom.js";
import { nameOf, pictureRoute } from "./names.js";
import { server } from "./server.js";

const STEP_SECONDS = 0.2;
const MOST_SPANS = 12; // as buttons

const video = $("video");
let shown = null; // its picture
let time = null; // null while the match is in sight
let source = null, isPlayable = true; // what the video was loaded for, and how that went

const frameAt = (seconds) => nameOf(shown, { time: seconds.toFixed(3) });
const timeNow = () => time ?? shown.time ?? 0;

export const frameInSight = () => (shown && time !== null ? frameAt(time) : null);

function bar({ start, stop, duration }) {
  const made = element("i");
  Object.assign(made.style, { left: `${(100 * start) / duration}%`, width: `${(100 * (stop - start)) / duration}%` });
  return made;
}

function paint() {
  const isAway = Boolean(shown) && time !== null;
  [$("player").hidden, $("pair").hidden] = [!shown, isAway];
  [video.hidden, $("frame").hidden] = [!isAway || !isPlayable, !isAway || isPlayable];
  if (!shown) return;
  const { duration } = shown, spans = (shown.spans ?? []).map(([start, stop]) => ({ start, stop, duration }));
  if (isAway && !isPlayable) {
    const still = `api/${pictureRoute(frameAt(time), "image")}`;
    if ($("frame").getAttribute("src") !== still) $("frame").src = still;
  }
  Object.assign($("seek"), { max: duration, ariaValueText: clock(timeNow()) });
  if (!$("seek").matches(":active")) $("seek").value = timeNow();
  say($("clock"), `${clock(timeNow())} of ${clock(duration)}`);
  say($("play"), video.paused ? "Play" : "Pause");
  [$("play").hidden, $("unplayable").hidden, $("to-match").hidden] = [!isPlayable, isPlayable, !isAway || !spans.length];
  say($("unplayable"), shown.mark ? "Its file is not as it was indexed, so only the stored frames can be shown." : "This browser cannot play this file. Step through its frames.");
  fill($("bars"), spans, bar);
  fill($("spans"), spans.slice(0, MOST_SPANS), ({ start, stop }) => element("button", { textContent: `${clock(start)}–${clock(stop)}`, onclick: () => play(start) }));
}

function seek(seconds) {
  time = Math.min(Math.max(seconds, 0), shown.duration);
  if (isPlayable) video.currentTime = time;
  paint();
}

function play(seconds) {
  seek(seconds);
  if (isPlayable) video.play().catch(() => {}); // a pause interrupts it, and an error has its own event
}

function step(by) {
  video.pause();
  seek(timeNow() + by);
}

export function showPlayer(picture) {
  shown = picture?.duration ? picture : null;
  if (source !== (source = shown && [nameOf(shown), shown.mark, server.recoveries].join())) {
    [time, isPlayable] = [null, true];
    if (shown) video.src = `api/${pictureRoute(nameOf(shown), "video")}`;
    else video.removeAttribute("src");
    video.load();
  }
  paint();
}

function giveUp() {
  isPlayable = false;
  video.pause();
  paint();
}

video.onerror = giveUp;
video.onloadedmetadata = () => video.videoWidth || giveUp(); // it can decode only the sound
video.onplay = video.onpause = paint;
video.ontimeupdate = () => {
  if (time !== null && isPlayable) time = video.currentTime;
  paint();
};
$("play").onclick = () => (video.paused ? play(video.ended ? 0 : timeNow()) : video.pause());
$("step-back").onclick = () => step(-STEP_SECONDS);
$("step-on").onclick = () => step(STEP_SECONDS);
$("seek").oninput = ({ target }) => isPlayable && seek(target.valueAsNumber);
$("seek").onchange = ({ target }) => seek(target.valueAsNumber);
$("to-match").onclick = () => {
  video.pause();
  time = null;
  paint();
  $("seek").focus();
};
