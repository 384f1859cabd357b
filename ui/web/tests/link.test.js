import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { test } from "node:test";

import { atEachSize, story } from "./each.js";
import { field, follow, inspect, loses, press, sees, until } from "./world.js";

const LOST_LINK = /WebSocket connection|ERR_CONNECTION|ERR_INTERNET_DISCONNECTED/;

test("the page is at most 150 kB before highlighting", () => {
  const sizes = ["index.html", "app.js", "app.css", "sw.js"].map(
    (name) => gzipSync(readFileSync(`dist/${name}`)).length,
  );
  assert.ok(sizes.reduce((sum, size) => sum + size) <= 150_000);
});

atEachSize("a typed code pairs once, and a revoked device is out at once", {}, async (world, size) => {
  await world.ws("run", "A private matter");
  const link = await world.pairingLink();
  const page = await world.newPage(size);
  await page.goto(world.url);
  await field(page, "Code").fill("WRONG-CODE");
  await press(page, "Pair this device");
  await page.getByRole("alert").waitFor();
  await inspect(page, "pairing");
  await field(page, "Code").fill(link.split("=")[1].toLowerCase());
  await press(page, "Pair this device");
  await sees(page, "A private matter");
  assert.deepEqual(await page.context().cookies(), []);

  const latecomer = await world.newPage(size);
  await latecomer.goto(link);
  await latecomer.getByRole("alert").waitFor();
  assert.equal(new URL(latecomer.url()).hash, "");

  await world.ws("web", "revoke", (await world.json("web", "devices"))[0].id);
  await sees(page, "This device no longer has access.");
  await loses(page, "A private matter");
  assert.equal(await page.evaluate(() => localStorage.getItem("token")), null);
  world.forgive(/status of 401/);
});

atEachSize("the page catches up after a restart and a crash, and keeps the draft", {}, async (world, size) => {
  await world.ws("run", "First message");
  const terminal = await world.ws("term", "new", "--session", "s1", "--", "cat");
  const page = await world.open(size);
  await follow(page, "First message");
  await field(page, "Message").fill("Half a thought");
  await world.ws("server", "restart");
  await world.ws("run", "--resume", "s1", "Second message");
  await sees(page.locator(".entries"), "Second message");
  assert.equal(await page.locator(".entries").getByText("Done.").count(), 2);
  await page.reload();
  assert.equal(await field(page, "Message").inputValue(), "Half a thought");

  await follow(page, /^Terminals/);
  await world.ws("term", "send", terminal, "before");
  await sees(page.locator(".screen"), "before");
  process.kill((await world.json("server", "status")).pid, "SIGKILL");
  await world.ws("term", "send", terminal, " and after");
  await sees(page.locator(".screen"), "before and after");
  await loses(page, "Reconnecting");
  world.forgive(LOST_LINK);
});

story("a message whose reply is lost stays in the draft, and sending it again acts once", {}, async (world) => {
  await world.ws("run", "First message");
  const page = await world.open("desk");
  let hasCut = false;
  await page.routeWebSocket(/api/, (near) => {
    const far = near.connectToServer();
    far.onMessage((message) => {
      if (hasCut || !message.includes('"turn":')) return near.send(message);
      hasCut = true;
      near.close();
    });
  });
  await page.reload();
  await follow(page, "First message");
  await field(page, "Message").fill("Only once");
  await press(page, "Send");
  await sees(page, "The link was lost");
  await loses(page, "Reconnecting");
  await press(page, "Send");
  await until("an empty draft", async () => (await field(page, "Message").inputValue()) === "");
  assert.equal((await world.ws("export", "s1")).match(/Only once/g).length, 1);
});

story("the page opens with no server, from what the browser has kept", {}, async (world) => {
  const page = await world.open("phone");
  await page.evaluate(() => navigator.serviceWorker.ready);
  await world.ws("web", "off");
  await page.reload();
  await sees(page, "Reconnecting");
  await inspect(page, "offline");
  world.forgive(/WebSocket connection|ERR_/);
});

story("it can be installed, and a push is shown and withdrawn", {}, async (world) => {
  const page = await world.open("desk");
  await page.context().grantPermissions(["notifications"]);
  const devtools = await page.context().newCDPSession(page);
  const { errors, data } = await devtools.send("Page.getAppManifest");
  assert.deepEqual([errors, JSON.parse(data).display], [[], "standalone"]);

  await page.evaluate(() => navigator.serviceWorker.ready);
  let registrationId;
  devtools.on(
    "ServiceWorker.workerRegistrationUpdated",
    ({ registrations }) => (registrationId ??= registrations[0]?.registrationId),
  );
  await devtools.send("ServiceWorker.enable");
  await until("the worker", () => registrationId);
  const push = (json) =>
    devtools.send("ServiceWorker.deliverPushMessage", {
      origin: world.url,
      registrationId,
      data: JSON.stringify(json),
    });
  const shown = () =>
    page.evaluate(async () =>
      (await (await navigator.serviceWorker.ready).getNotifications()).map((it) => [it.title, it.body, it.data]),
    );
  await push({ tag: "e7", title: "Tidy up", body: "asks to run rm", session: "s1", host: null });
  await until("the notification", async () => (await shown()).length === 1);
  assert.deepEqual(await shown(), [["Tidy up", "asks to run rm", "/#/session/~/s1"]]);
  await push({ tag: "e7", withdrawn: true });
  await until("its withdrawal", async () => (await shown()).length === 0);
});
