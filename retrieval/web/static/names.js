// A picture is named as the API has it: by its id and file, as "12.0a1b2c", then perhaps "#t=7.5&box=0,0,9,9".

export function nameOf({ id, file }, { time = "", box = "" } = {}) {
  const terms = [time !== "" && `t=${time}`, box && `box=${box}`].filter(Boolean).join("&");
  return `${id}.${file}${terms && `#${terms}`}`;
}

export function partOf(name) {
  const [whole, rest] = name.split("#"), [id, file = ""] = whole.split("."), terms = new URLSearchParams(rest);
  return { id, file, time: terms.get("t") ?? "", box: terms.get("box") ?? "" };
}

export function pictureRoute(name, route = "") {
  const { id, file, time, box } = partOf(name);
  const asked = new URLSearchParams({ file, ...(time && { time }), ...(route === "part" && { box }) });
  return `pictures/${encodeURIComponent(id)}${route && `/${route}`}?${asked}`;
}

// The state holds a list as one text.
export const listed = (text) => text.split("~").filter(Boolean);
export const withItem = (text, item) => [...listed(text), item].join("~");
