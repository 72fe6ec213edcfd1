// Pictures in and out: files, folders and the webcam from the user, and chips from the daemon.

import { call } from "./api.js";
import { assign, h, icon } from "./dom.js";
import { button, report } from "./widgets.js";

/** What operating systems leave in folders. */
const LITTER = /^(\..*|(eh)?thumbs\.db|desktop\.ini|__macosx|@eadir|icon\r)$/i;
const ALPHABET = new Intl.Collator(undefined, { numeric: true });

/** @typedef {{file: File, folders: string[]}} Found */

/** @param {string} base64 */
export function png(base64) {
  return `data:image/png;base64,${base64}`;
}

/**
 * @param {Blob} blob
 * @returns {Promise<string>}
 */
export function toBase64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/**
 * An enrolled face, fetched when it scrolls into view. It stays blank for a token that may not see faces.
 * @param {Page} page
 * @param {string} face
 */
export function thumbnail({ collection, signal }, face) {
  const frame = h("span", { class: "thumbnail" });
  const observer = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    const answer = await call("Gallery/GetFace", { collection, face }, { signal }).catch(() => undefined);
    if (answer) frame.append(h("img", { src: png(answer.chip), alt: "" }));
  });
  if (face) observer.observe(frame);
  return frame;
}

/**
 * Resolves to nothing for a format that the daemon reads and the browser does not, such as PGM.
 * @param {Blob} blob
 */
export async function load(blob) {
  const image = h("img", { src: URL.createObjectURL(blob), alt: "" });
  const decoded = await image.decode().then(
    () => true,
    () => false,
  );
  URL.revokeObjectURL(image.src);
  return decoded ? image : undefined;
}

/**
 * A small copy of a picture, or of a box in it.
 * @param {HTMLImageElement | HTMLVideoElement} source
 * @param {Box} box
 */
export function crop(source, { x, y, width, height }) {
  const scale = 160 / Math.max(width, height);
  const canvas = h("canvas", { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
  canvas.getContext("2d")?.drawImage(source, x, y, width, height, 0, 0, canvas.width, canvas.height);
  return canvas;
}

/**
 * The box that covers a picture.
 * @param {HTMLImageElement | HTMLVideoElement} source
 */
export function whole(source) {
  const isVideo = source instanceof HTMLVideoElement;
  const [width, height] = isVideo
    ? [source.videoWidth, source.videoHeight]
    : [source.naturalWidth, source.naturalHeight];
  return { x: 0, y: 0, width, height };
}

/**
 * A button that opens the file chooser.
 * @param {string} label
 * @param {(pictures: Picture[]) => unknown} take
 * @param {{multiple?: boolean, webkitdirectory?: boolean}} options
 */
export function chooser(label, take, options = {}) {
  const input = h("input", { type: "file", hidden: true, ...options });
  input.addEventListener("change", () => {
    const found = [...(input.files ?? [])].map((file) => ({
      file,
      folders: file.webkitRelativePath.split("/").slice(0, -1),
    }));
    input.value = "";
    if (found.length > 0) take(byFolder(found));
  });
  const open = button(label, () => input.click(), { icon: options.webkitdirectory ? "folder" : "picture" });
  return h("span", { class: "chooser" }, open, input);
}

/**
 * Makes an element take dropped files and folders.
 * @template {HTMLElement} T
 * @param {T} element
 * @param {(pictures: Picture[]) => unknown} take
 */
export function droppable(element, take) {
  return assign(element, {
    /** @param {DragEvent} event */
    ondragover(event) {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      element.classList.add("dragging");
    },
    ondragleave: () => element.classList.remove("dragging"),
    /** @param {DragEvent} event */
    ondrop(event) {
      element.classList.remove("dragging");
      const items = [...(event.dataTransfer?.items ?? [])].filter((item) => item.kind === "file");
      if (items.length === 0) return;
      event.preventDefault();
      const found = items.map((item) => {
        const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
        return entry?.isDirectory ? walk(entry, []) : file ? [{ file, folders: [] }] : [];
      });
      Promise.all(found)
        .then((lists) => take(byFolder(lists.flat())))
        .catch(report);
    },
  });
}

/**
 * Gives each picture its person's folder: the first below those that only lead to everybody's.
 * @param {Found[]} all
 * @returns {Picture[]}
 */
function byFolder(all) {
  const found = all.filter(({ file, folders }) => ![...folders, file.name].some((name) => LITTER.test(name)));
  found.sort((a, b) =>
    ALPHABET.compare([...a.folders, a.file.name].join("/"), [...b.folders, b.file.name].join("/")),
  );
  /** @param {number} level */
  const namesAt = (level) => found.flatMap(({ folders }) => folders[level] ?? []);
  let level = 0;
  while (new Set(namesAt(level)).size === 1 && namesAt(level + 1).length > found.length / 2) level += 1;
  return found.map(({ file, folders }) => ({ file, folder: folders[level] ?? folders.at(-1) }));
}

/**
 * @param {FileSystemEntry} entry
 * @param {string[]} folders
 * @returns {Promise<Found[]>}
 */
async function walk(entry, folders) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) {
    const file = /** @type {FileSystemFileEntry} */ (entry);
    return [{ file: await new Promise((resolve, reject) => file.file(resolve, reject)), folders }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const pictures = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (entries.length === 0) return pictures.flat();
    for (const inner of entries) pictures.push(await walk(inner, [...folders, entry.name]));
  }
}

/**
 * @param {string} title
 * @param {...Child} actions
 */
export function dropZone(title, ...actions) {
  const buttons = h("div", { class: "actions" }, ...actions);
  return h("div", { class: "drop-zone" }, icon("picture"), h("p", {}, title), buttons);
}

/**
 * Turns the webcam on until `signal` ends.
 * @param {AbortSignal} signal
 */
export async function webcam(signal) {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the webcam only over HTTPS or on localhost.");
  const wanted = { video: { facingMode: "user", width: { ideal: 1280 } } };
  const media = await navigator.mediaDevices.getUserMedia(wanted).catch((error) => {
    throw new Error(`The webcam could not be opened (${error.message}). Check that this site may use it.`);
  });
  const stop = () => media.getTracks().forEach((track) => track.stop());
  if (signal.aborted) stop();
  signal.throwIfAborted();
  signal.addEventListener("abort", stop);

  const video = h("video", { playsinline: true, autoplay: true, "aria-label": "Webcam" });
  Object.assign(video, { muted: true, srcObject: media });
  await video.play();
  return video;
}

/**
 * @param {HTMLVideoElement} video
 * @returns {Promise<Picture>}
 */
export async function snapshot(video) {
  const canvas = h("canvas", { width: video.videoWidth, height: video.videoHeight });
  canvas.getContext("2d")?.drawImage(video, 0, 0);
  return { file: await toFile(canvas, "Webcam", "image/jpeg") };
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {string} name
 * @param {string} type
 * @returns {Promise<File>}
 */
export function toFile(canvas, name, type) {
  return new Promise((resolve) =>
    canvas.toBlob((blob) => resolve(new File(blob ? [blob] : [], name)), type, 0.92),
  );
}
