// Requests and small elements. File names only ever go through textContent.

export const $ = (id) => document.getElementById(id);

export async function request(path, options) {
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("The server cannot be reached. Is contourdb serve still running?");
  });
  if (!response.ok) {
    const refusal = await response.json().catch(() => ({}));
    throw new Error(refusal.detail ?? `The server answered with status ${response.status}.`);
  }
  return response;
}

export const json = async (path, options) => (await request(path, options)).json();

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const parseSvg = (text) => new DOMParser().parseFromString(text, "image/svg+xml").documentElement;

export function card(picture, path, onclick) {
  const name = element("span", { textContent: baseName(path) });
  return element("button", { className: "card", title: path, onclick }, picture, name);
}

export function setAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, value);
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
