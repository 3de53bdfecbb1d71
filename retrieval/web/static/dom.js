// Small elements and gestures. File names only ever go through textContent.

export const $ = (id) => document.getElementById(id);
export const all = (selector) => [...document.querySelectorAll(selector)];
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

// As a player shows a time, to a tenth.
export function clock(seconds) {
  const tenths = Math.round(10 * seconds), minutes = Math.floor(tenths / 600), padded = (text, length) => String(text).padStart(length, "0");
  return `${minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${padded(minutes % 60, 2)}`}:${padded(((tenths % 600) / 10).toFixed(1), 4)}`;
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function setAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, value);
  return target;
}

// A live region speaks whenever it is written to.
export function say(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// The server's messages have their commands in backticks.
export function sayWithCode(target, text) {
  const parts = text.split(/`(contourdb [^`]*)`/);
  if (target.textContent !== parts.join("")) target.replaceChildren(...parts.map((part, i) => (i % 2 ? element("code", { textContent: part }) : part)));
}

// The server's pictures are named from its root, which a proxy may have put under a prefix.
export function parseSvg(text) {
  return new DOMParser().parseFromString(text.replaceAll('href="/api/', 'href="api/'), "image/svg+xml").documentElement;
}

const madeFrom = new WeakMap();

const controlsOf = (child) => (child ? [child, ...child.querySelectorAll("*")].filter((one) => one.matches("button, input")) : []);
const nameIn = (child) => controlsOf(child)[0]?.dataset.name;

// Makes a list show these items, keeping the elements of those that are as they were, and the focus.
export function fill(list, items, make) {
  const before = [...list.children], focused = document.activeElement, place = before.findIndex((child) => child.contains(focused));
  const old = new Map(before.map((child) => [madeFrom.get(child), child]));
  const wanted = items.map((item) => {
    const key = JSON.stringify(item), child = old.get(key) ?? make(item);
    old.delete(key);
    madeFrom.set(child, key);
    return child;
  });
  const kept = new Set(wanted);
  for (const child of before) if (!kept.has(child)) child.remove();
  let next = list.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = child.nextElementSibling;
    else list.insertBefore(child, next);
  }
  if (place < 0 || focused === document.activeElement) return;
  const name = nameIn(before[place]), heir = wanted.find((child) => name && nameIn(child) === name) ?? wanted[place] ?? wanted.at(-1);
  const controls = controlsOf(heir);
  (focused.isConnected ? focused : controls[controlsOf(before[place]).indexOf(focused)] ?? controls[0])?.focus({ preventScroll: true });
}

// Runs what changes a list, and scrolls so that what was being read stays where it is.
export function keepingPlace(list, work) {
  const anchor = [...list.children].find((one) => one.getBoundingClientRect().bottom > 0), top = anchor?.getBoundingClientRect().top;
  work();
  if (scrollY && anchor?.isConnected && anchor.getBoundingClientRect().top !== top) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

export function save(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export async function copy(text, button) {
  if (navigator.clipboard) await navigator.clipboard.writeText(text);
  else { // plain HTTP from another machine
    const field = element("textarea", { value: text });
    button.after(field);
    field.select();
    document.execCommand("copy");
    field.remove();
    button.focus();
  }
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

export function debounced(work, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// Follows one mouse, pen or finger over an SVG, in the SVG's own units.
export function onDrag(svg, { start, move, end }) {
  let pointer = null;
  const place = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const { width, height } = svg.viewBox.baseVal;
    return [Math.round(Math.min(Math.max(x, 0), width)), Math.round(Math.min(Math.max(y, 0), height))];
  };
  svg.onpointerdown = (event) => {
    if (pointer !== null || event.button) return;
    svg.setPointerCapture((pointer = event.pointerId));
    start(place(event));
  };
  svg.onpointermove = (event) => {
    if (event.pointerId === pointer) move(place(event));
  };
  svg.onpointerup = svg.onpointercancel = (event) => {
    if (event.pointerId !== pointer) return;
    pointer = null;
    end();
  };
}
