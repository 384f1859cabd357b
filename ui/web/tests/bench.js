// Times the page in real Chromium: `WS_BIN=../../target/release/ws node tests/bench.js`. docs/performance.md has the method.

import { World, call, launchBrowser, say, sees } from "./world.js";

const KEYS = 200;
const OPENINGS = 9;
const quantile = (times, share) =>
  times.toSorted((one, other) => one - other)[Math.floor(times.length * share)].toFixed(1);

/** From the browser's own stamp on a key's event until its character is in the row. */
async function echo(world, label) {
  const id = await world.ws("term", "new", "--", "sh", "-c", "stty raw -echo; printf ready; exec cat");
  const { session } = (await world.json("term", "ls")).find((terminal) => terminal.id === id);
  const page = await world.open("desk");
  await page.goto(`${world.url}/#/session/~/${session}/terminals/${id}`);
  await sees(page.locator(".screen"), "ready");
  await page.locator(".screen").click();
  await page.evaluate(() => {
    const rows = document.querySelector(".screen-rows");
    addEventListener("keydown", ({ timeStamp }) => {
      const wanted = rows.textContent.length + 1;
      globalThis.echoed = new Promise((done) => {
        const observer = new MutationObserver(() => {
          if (rows.textContent.length < wanted) return;
          observer.disconnect();
          done(performance.now() - timeStamp);
        });
        observer.observe(rows, { childList: true, subtree: true });
      });
    });
  });
  const times = [];
  for (let key = 0; key < KEYS; key++) {
    await page.keyboard.press("x");
    times.push(await page.evaluate(() => globalThis.echoed));
    // Keys come at any point of a frame.
    await new Promise((wake) => setTimeout(wake, 20 + (key % 17)));
  }
  console.log(`${label}, ms: p50 ${quantile(times, 0.5)}, p95 ${quantile(times, 0.95)}`);
  await page.close();
}

const LENGTHEN = `
import sys
from pathlib import Path
from types import SimpleNamespace
sys.path.insert(0, sys.argv[1])
from bench_agents import lengthen
lengthen(SimpleNamespace(home=Path(sys.argv[2])), sys.argv[3], int(sys.argv[4]))`;

/** From loading the page until the last reply shows. */
async function opening(world, events) {
  const session = await world.ws("new", "Explain");
  await world.ws("wait", session);
  await world.ws("server", "stop");
  const tools = new URL("../../../tests/tools", import.meta.url).pathname;
  await world.run("python3", ["-B", "-c", LENGTHEN, tools, world.env.WS_HOME, session, String(events)]);
  const page = await world.open("desk");
  await page.goto(`${world.url}/#/session/~/${session}`);
  await page.addInitScript(() => {
    globalThis.opened = new Promise((done) => {
      new MutationObserver(() => document.querySelector(".reply-entry") && done(performance.now())).observe(document, {
        childList: true,
        subtree: true,
      });
    });
  });
  const times = [];
  for (let round = 0; round < OPENINGS; round++) {
    await page.reload();
    times.push(await page.evaluate(() => globalThis.opened));
  }
  console.log(`Opening ${events} events, ms: ${quantile(times, 0.5)}`);
  await page.close();
}

const browser = await launchBrowser();
const world = await World.start(browser, {
  Explain: [[call("read", { path: "src/cart.js" })], [say("It adds up the **prices**.")]],
});
await echo(world, "Echo");
const flood = await world.ws(
  "term",
  "new",
  "--",
  "yes",
  "a line of a build's log, which goes on and on and on and on and on",
);
await echo(world, "Echo beside a flood");
await world.ws("term", "kill", flood);
for (const events of [1000, 100_000]) await opening(world, events);
await world.end();
await browser.close();
