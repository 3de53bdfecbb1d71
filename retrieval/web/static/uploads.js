// Query files. The browser keeps the last few, so that Back, a reload and a moved file lose nothing.
import { Failure } from "./server.js";

const KEPT = 8;
const inMemory = new Map();

const done = (request) => new Promise((resolve, reject) => Object.assign(request, {
  onsuccess: () => resolve(request.result), onerror: () => reject(request.error),
}));

async function shelf() {
  const opening = indexedDB.open("contourdb");
  opening.onupgradeneeded = () => opening.result.createObjectStore("uploads");
  return (await done(opening)).transaction("uploads", "readwrite").objectStore("uploads");
}

export const isUpload = (name) => name.startsWith("upload-");

// Returns its name. Names sort by age.
export async function keepUpload(file) {
  const name = `upload-${Date.now()}`, blob = new Blob([await file.arrayBuffer()]);
  inMemory.set(name, blob);
  for (const old of [...inMemory.keys()].slice(0, -KEPT)) inMemory.delete(old);
  await shelf().then(async (store) => {
    store.put(blob, name);
    for (const old of (await done(store.getAllKeys())).slice(0, -KEPT)) store.delete(old);
  }).catch(() => {}); // a private window may have no storage
  return name;
}

export async function upload(name) {
  const blob = inMemory.get(name) ?? await shelf().then((store) => done(store.get(name))).catch(() => null);
  if (!blob) throw new Failure("This browser no longer has that photo. Choose it again.", 404);
  return blob;
}
