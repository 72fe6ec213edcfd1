// The console as a user meets it. Run by `cargo test --release -- --include-ignored console`.

import assert from "node:assert/strict";
import { readFileSync, truncateSync } from "node:fs";
import path from "node:path";
import { test } from "node:test";
import {
  api,
  choose,
  chooseCollection,
  crowd,
  drop,
  enrol,
  face,
  folder,
  goTo,
  newPage,
  open,
  PHONE,
  photo,
  press,
  redrawn,
  see,
  seeHeading,
  stream,
  url,
} from "./support.js";

const names = async (collection) =>
  (await api("Gallery/ListPeople", { collection })).people.map(({ name }) => name);
const tile = (page, name) => page.getByTitle(name, { exact: true }).and(page.getByRole("button"));

for (const name of ["Ada", "<img src=x onerror=alert(1)>", "a/b", "50% ?", "Zoë 李"]) {
  test(`${name} is enrolled, identified, rebuilt, retrained on and deleted`, async (t) => {
    const collection = `Friends of ${name}`;
    await enrol(collection, crowd(8));
    const page = await open(t, collection);

    await drop(
      page.getByRole("heading", { name: "People" }),
      [1, 2, 3, 4, 5].map((shot) => face(9, shot)),
    );
    await page.getByLabel("Name", { exact: true }).fill(name);
    await redrawn(page, () => press(page, "Enrol 5 pictures"));
    assert.equal(await tile(page, name).locator("strong").textContent(), name);
    await tile(page, name).locator("img").waitFor();

    await goTo(page, "Identify");
    await choose(page, "Choose a photo", face(9, 6));
    await seeHeading(page, name);
    assert.equal(await page.locator(".box.match").textContent(), name);
    assert.match(await page.locator(".meter.match small").first().textContent(), /^[\d.,]+ < [\d.,]+$/);

    await goTo(page, "Model");
    const source = (name) => page.getByRole("img", { name, exact: true }).getAttribute("src");
    await source("The rebuilt face");
    await page.getByRole("slider").press("Home");
    await see(page, "The mean face");
    const atNone = await source("The rebuilt face");
    await page.getByRole("slider").press("End");
    await see(page, "44 components");
    assert.equal(atNone, await source("The mean face"));
    assert.equal(await source("The rebuilt face"), await source("The original face"));

    await page.getByRole("spinbutton", { name: "Components" }).fill("7");
    await redrawn(page, () => press(page, "Retrain"));
    assert.equal(await page.getByRole("img", { name: /^Eigenface/ }).count(), 7);

    await goTo(page, "People");
    await page.getByRole("searchbox").fill(name);
    await tile(page, "Synthetic 1").waitFor({ state: "detached" });
    await tile(page, name).click();
    await press(page, "Delete");
    await press(page, "Delete for good");
    await seeHeading(page, "Nobody found");
    assert.equal((await names(collection)).includes(name), false);
  });
}

test("a link signs in once, leaves the address, and signing out ends the session", async (t) => {
  const link = `${url}/#code=${(await api("Admin/CreateSignIn")).code}`;
  const [first, second] = [await newPage(t), await newPage(t)];
  await first.goto(link);
  await seeHeading(first, "People");
  assert.equal(first.url(), `${url}/`);
  assert.deepEqual(await first.context().cookies(), []);
  await second.goto(link);
  await see(second, "That link has expired or was already used.");

  const secret = await first.evaluate(() => sessionStorage.getItem("eigenfaced.token"));
  await press(first, "Sign out");
  await seeHeading(first, "Sign in to eigenfaced");
  await first.getByLabel("Or paste a token").fill(secret);
  await press(first, "Sign in");
  await see(first, "The daemon does not accept that token.");
});

test("a pasted identify token identifies, sees no gallery, and is signed out when revoked", async (t) => {
  await enrol("door", crowd(8));
  const { secret } = await api("Admin/CreateToken", { name: "door", scope: "SCOPE_IDENTIFY" });
  const page = await newPage(t);
  await page.goto(url);
  await page.getByLabel("Or paste a token").fill(` ${secret} `);
  await page.keyboard.press("Enter");
  await chooseCollection(page, "door");
  await choose(page, "Choose a photo", face(2, 6));
  await seeHeading(page, "Synthetic 2");
  await goTo(page, "People");
  await seeHeading(page, "This token may not see that");

  await api("Admin/RevokeToken", { name: "door" });
  await press(page, "Try again");
  await see(page, "Your session has ended.");
});

test("an empty collection says what to do, names a person after a folder, and names a file that it refuses", async (t) => {
  const page = await open(t, "empty");
  await goTo(page, "Model");
  await seeHeading(page, "There is no model yet");
  await goTo(page, "Identify");
  await choose(page, "Choose a photo", face(3, 1));
  await goTo(page, "Go to People");
  await press(page, "Enrol");
  await choose(page, "Choose a folder", path.dirname(face(3, 1)));
  await redrawn(page, () => press(page, "Enrol 6 pictures"));
  assert.deepEqual(await names("empty"), ["Synthetic 3"]);

  await press(page, "Enrol");
  await page.getByLabel("Name", { exact: true }).fill("Nobody");
  await choose(page, "Choose files", {
    name: "notes.txt",
    mimeType: "text/plain",
    buffer: Buffer.from("No picture."),
  });
  await press(page, "Enrol 1 picture");
  await see(page, "Enrolled 0 faces. 1 picture was left out:");
  assert.match(await page.locator("dialog .warn").textContent(), /JPEG/);
});

test("folders name their people whatever lies above and below them, and a film among them stops nothing", async (t) => {
  const root = folder({
    "staff/Ada/2023/1.png": face(1, 1),
    "staff/Ada/2024/2.png": face(1, 2),
    "staff/Ada/Thumbs.db": "",
    "staff/Ada/film.mov": "",
    "staff/Bo/2023/1.png": face(2, 1),
    "__MACOSX/staff/Bo/1.png": "",
  });
  truncateSync(path.join(root, "staff/Ada/film.mov"), 70 << 20);
  const page = await open(t, "nested");
  await press(page, "Enrol");
  await choose(page, "Choose a folder", root);
  await see(page, "Named after the folders, 2 people: Ada, Bo");
  await press(page, "Enrol 4 pictures");
  await see(page, "Enrolled 3 faces. 1 picture was left out:");
  await see(page, "It is larger than 48 MiB.");
  assert.deepEqual(await names("nested"), ["Ada", "Bo"]);
});

test("the keyboard alone renames a person, and a taken name offers a merge", async (t) => {
  await enrol("keys", crowd(2));
  const page = await open(t, "keys");
  async function tabTo(control) {
    await control.waitFor();
    for (let presses = 0; !(await control.evaluate((it) => it === document.activeElement)); presses++) {
      assert.ok(presses < 30, "the control is out of the keyboard's reach");
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  }
  async function rename(from, to) {
    await tabTo(tile(page, from));
    await tabTo(page.getByRole("button", { name: "Rename" }));
    await page.keyboard.type(`${to}\n`);
  }
  await redrawn(page, () => rename("Synthetic 1", "Ada"));
  assert.deepEqual(await names("keys"), ["Ada", "Synthetic 2"]);
  await rename("Synthetic 2", "Ada");
  await tabTo(page.getByRole("button", { name: "Merge", exact: true }));
  await see(tile(page, "Ada"), "10 faces");
});

test("mislabelled faces are shown, and moved one after another", async (t) => {
  await enrol("muddle", [...crowd(8), ["Synthetic 1", face(2, 6)], ["Synthetic 3", face(4, 6)]]);
  const page = await open(t, "muddle");
  await page.getByText("2 faces may be mislabelled").click();
  await page.locator(".mislabels img").nth(3).waitFor();
  for (const person of ["Synthetic 2", "Synthetic 4"]) {
    await press(page.locator(".mislabels li", { hasText: `resembles ${person}` }), "Move");
    await redrawn(page, () => press(page.getByRole("dialog"), "Move"));
    await see(tile(page, person), "6 faces");
  }
});

test("rollback brings the earlier model back", async (t) => {
  await enrol("history", crowd(4));
  const current = async () => (await api("Models/GetModel", { collection: "history" })).model.id;
  const first = await current();
  const page = await open(t, "history");
  await goTo(page, "Model");
  await page.getByLabel("Matcher").selectOption("Classic");
  await redrawn(page, () => press(page, "Retrain"));
  assert.notEqual(await current(), first);
  await press(page, "Roll back");
  await redrawn(page, () => press(page.getByRole("dialog"), "Roll back"));
  assert.equal(await current(), first);
});

test("a large gallery comes a page at a time, with only the thumbnails in view", async (t) => {
  await enrol(
    "many",
    crowd(20).map(([, file], index) => [`Person ${String(index).padStart(3, "0")}`, file]),
  );
  const page = await open(t, "many", { viewport: PHONE });
  await tile(page, "Person 000").locator("img").waitFor();
  assert.equal(await page.locator(".people li").count(), 48);
  assert.equal(await tile(page, "Person 047").locator("img").count(), 0);
  await press(page, "Next");
  await tile(page, "Person 048").locator("img").waitFor();
  await press(page, "Previous");
  await tile(page, "Person 000").waitFor();
});

test("no page is wider than a phone, even with a long name", async (t) => {
  const name = "W".repeat(200);
  await enrol(
    name,
    crowd(8).map(([person, file]) => [person === "Synthetic 1" ? name : person, file]),
  );
  const page = await open(t, name, { viewport: PHONE });
  for (const title of ["Identify", "Model", "Sightings", "People"]) {
    await goTo(page, title);
    if (title === "Identify")
      await choose(page, "Choose a photo", face(1, 6)).then(() => seeHeading(page, name));
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width, title);
  }
});

test("an unknown face is enrolled from a photo of two people, by its box", async (t) => {
  const photos = (person) =>
    ["01", "02", "03", "04", "05"].map((shot) => [person, photo(`faces/gt/${person}/${shot}.jpg`)]);
  await enrol("photos", ["s01", "s02", "s03", "s04"].flatMap(photos));
  const page = await open(t, "photos");
  const halves = ["s01/01", "s09/01"].map((name) => readFileSync(photo(`faces/gt/${name}.jpg`), "base64"));
  const joined = await page.evaluate(async (halves) => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 1280, height: 480 });
    for (const [index, half] of halves.entries()) {
      const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${half}` });
      await image.decode();
      canvas.getContext("2d").drawImage(image, 640 * index, 0);
    }
    return canvas.toDataURL("image/jpeg").split(",")[1];
  }, halves);

  await goTo(page, "Identify");
  await choose(page, "Choose a photo", {
    name: "two.jpg",
    mimeType: "image/jpeg",
    buffer: Buffer.from(joined, "base64"),
  });
  await seeHeading(page, "s01");
  await press(page, "Enrol this face");
  await page.getByLabel("Name", { exact: true }).fill("Newcomer");
  await press(page, "Enrol 1 picture");
  await seeHeading(page, "Newcomer");
  const left = async (name) => (await page.locator(".box.match", { hasText: name }).boundingBox()).x;
  assert.ok((await left("s01")) < (await left("Newcomer")));

  await goTo(page, "Model");
  await page.getByRole("img", { name: "The rebuilt face" }).waitFor();
});

test("the webcam enrols and identifies, and is turned off on leaving", async (t) => {
  await api("Gallery/CreateCollection", { collection: "webcam", layout: { framing: "FRAMING_WHOLE" } });
  const page = await open(t, "webcam");
  const track = () => page.locator("video").evaluateHandle((video) => video.srcObject.getTracks()[0]);
  const ended = (track) => page.waitForFunction((track) => track.readyState === "ended", track);

  await press(page, "Enrol");
  await page.getByLabel("Name", { exact: true }).fill("Test card");
  await press(page, "Use the webcam");
  await press(page, "Take a picture");
  const enrolling = await track();
  await redrawn(page, () => press(page, "Enrol 1 picture"));
  await ended(enrolling);

  await goTo(page, "Identify");
  await press(page, "Use the webcam");
  await see(page.locator(".meter"), "Test card");
  const identifying = await track();
  await goTo(page, "People");
  await ended(identifying);
});

test("a sighting appears as it happens, and is still there on return", async (t) => {
  await enrol("hall", crowd(8));
  const page = await open(t, "hall");
  await goTo(page, "Sightings");
  await see(page, "Live");
  await seeHeading(page, "Nothing in the last hour");
  stream("hall", "<b>Front</b> door", Array(8).fill(face(3, 6)));
  await see(page, "Synthetic 3");
  await page.reload();
  await see(page, "<b>Front</b> door");
  assert.equal(await page.locator(".sightings li").count(), 1);
});
