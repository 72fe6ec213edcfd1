// A signed-in headless Chromium on the daemon that tests/it/console.rs starts and describes in the environment.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { after, before } from "node:test";
import { chromium } from "playwright-core";

const token = process.env.EIGENFACED_TOKEN;
export const url = `http://${process.env.EIGENFACED_ADDR}`;
export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 360, height: 740 };

/** One of a synthetic person's pictures. */
export const face = (person, shot) =>
  path.join(process.env.EIGENFACED_TEST_FACES, `Synthetic ${person}`, `${shot}.png`);
export const photo = (name) => path.join(process.env.EIGENFACED_TEST_DATA, name);

/** Makes a folder of copies of files; an empty name makes an empty file. */
export function folder(files) {
  const root = mkdtempSync(path.join(process.env.EIGENFACED_TEST_FACES, "folder"));
  for (const [name, source] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
    writeFileSync(path.join(root, name), source && readFileSync(source));
  }
  return root;
}

let browser;
before(async () => {
  browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"],
  });
});
after(() => browser.close());

export async function api(method, fields = {}) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const body = JSON.stringify(fields);
  const response = await fetch(`${url}/eigenface.v1.${method}`, { method: "POST", headers, body });
  assert.equal(response.status, 200, await response.clone().text());
  return response.json();
}

/** Enrols `[name, file]` pairs without the console. */
export function enrol(collection, pictures, fields = {}) {
  const images = pictures.map(([person, file]) => ({ person, image: readFileSync(file, "base64") }));
  return api("Gallery/Enroll", { collection, images, ...fields });
}

/** Plays pictures to the daemon as a camera's recording. */
export function stream(collection, camera, files) {
  const video = path.join(process.env.EIGENFACED_TEST_FACES, ".video");
  writeFileSync(video, Buffer.concat(files.map((file) => readFileSync(file))));
  const env = { ...process.env, EIGENFACED_COLLECTION: collection };
  execFileSync(process.env.EIGENFACED_TEST_BINARY, ["stream", "--camera", camera, video], {
    env,
    stdio: "pipe",
  });
}

/** Five pictures each of the first synthetic people. */
export function crowd(people) {
  const numbers = Array.from({ length: people }, (_, index) => index + 1);
  return numbers.flatMap((person) =>
    [1, 2, 3, 4, 5].map((shot) => [`Synthetic ${person}`, face(person, shot)]),
  );
}

/** A new tab. Its test fails on a script error, a breach of the policy, an alert or a request to elsewhere. */
export async function newPage(t, options = {}) {
  const context = await browser.newContext({ viewport: DESKTOP, ...options });
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`alert: ${dialog.message()}`) && dialog.dismiss());
  page.on(
    "console",
    (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()),
  );
  page.on(
    "request",
    (request) =>
      request
        .url()
        .replace(/^blob:/, "")
        .startsWith(url) || faults.push(request.url()),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return page;
}

/** Signs in with a one-time link and opens a collection. */
export async function open(t, collection, options) {
  const page = await newPage(t, options);
  await page.goto(`${url}/#code=${(await api("Admin/CreateSignIn")).code}`);
  await chooseCollection(page, collection);
  return page;
}

export async function chooseCollection(page, collection) {
  await press(page, "Another collection");
  await page.getByLabel("Name", { exact: true }).fill(collection);
  await redrawn(page, () => press(page, "Open"));
}

/** Does something, and waits for the page to be drawn afresh. */
export async function redrawn(page, action) {
  const old = await page.locator("main").elementHandle();
  await action();
  await page.waitForFunction((main) => !main.isConnected, old);
}

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).last().click();
export const see = (scope, text) => scope.getByText(text, { exact: true }).first().waitFor();
export const seeHeading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();
export const goTo = (page, name) =>
  redrawn(page, () => page.getByRole("link", { name, exact: true }).click());

export async function choose(page, button, files) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, button)]);
  await chooser.setFiles(files);
}

export async function drop(target, files) {
  const contents = files.map((file) => [path.basename(file), [...readFileSync(file)]]);
  const dataTransfer = await target.page().evaluateHandle((contents) => {
    const transfer = new DataTransfer();
    for (const [name, bytes] of contents) transfer.items.add(new File([new Uint8Array(bytes)], name));
    return transfer;
  }, contents);
  await target.dispatchEvent("drop", { dataTransfer });
}
