import assert from "node:assert/strict";

import { atEachSize, story } from "./each.js";
import { field, follow, inspect, loses, press, say, sees, shell, until } from "./world.js";

const SCRIPT = `printf '\\033[1;34mcreate-shop\\033[0m 4.2\\n\\n  \\033[32m✓\\033[0m Template copied\\n  \\033[32m✓\\033[0m 214 packages installed\\n\\n'
printf 'Name of the package? '; read name; echo "$name" > named; stty size > size`;
const PROMPTING = { "Set up": [[shell("sh init.sh")], [say("It waits for your answer.")]] };

async function typeLine(page, text) {
  if (page.size === "phone") {
    await field(page, "A line for the terminal").fill(text);
    await press(page, "Enter");
  } else {
    await page.locator(".screen").click();
    await page.keyboard.type(`${text}\n`);
  }
}

atEachSize("the shell that an agent is stuck in takes typing, and keeps its size", PROMPTING, async (world, size) => {
  world.write("init.sh", `stty size > size-before\n${SCRIPT}`);
  await world.ws("new", "Set up the shop's package");
  const page = await world.open(size);
  await follow(page, "Open its terminal");
  await sees(page.locator(".screen"), "Name of the package?");
  await inspect(page, "terminal");
  await typeLine(page, "café-shop");
  await until("the answer", () => world.read("size") !== "");
  assert.equal(world.read("named"), "café-shop\n");
  assert.equal(world.read("size"), world.read("size-before"));
  await sees(page, "exit 0");
});

atEachSize("a shell has scrollback, and can be interrupted and killed", {}, async (world, size) => {
  await world.ws("run", "Say hello");
  const page = await world.open(size);
  await follow(page, "Say hello");
  await follow(page, /^Terminals/);
  await press(page, "New shell");
  await sees(page.locator(".screen"), "$");
  await typeLine(page, "seq -f 'row %g' 700; cat");
  await sees(page.locator(".live"), "row 700");
  await press(page, "Earlier output");
  await sees(page.locator(".past"), "row 600");
  await press(page, "Earlier output");
  await sees(page.locator(".past"), /^row 1$/);
  const rows = await page
    .locator(".screen")
    .getByText(/^row \d+$/)
    .allTextContents();
  assert.deepEqual(
    rows,
    Array.from({ length: 700 }, (_, index) => `row ${index + 1}`),
  );
  await press(page, "Back to live");
  await loses(page, /^row 1$/);

  await press(page, "Interrupt");
  await sees(page.locator(".live"), "^C");
  await typeLine(page, "echo $((6 * 7))x");
  await sees(page.locator(".live"), "42x");
  await press(page, "Kill");
  await press(page.getByRole("dialog"), "Kill");
  await until("its end", async () => (await world.json("term", "ls"))[0].state === "exited");
});

async function openProgram(world, size, script) {
  const terminal = await world.ws("term", "new", "--", "sh", "-c", script);
  const page = await world.open(size);
  await page.goto(`${world.url}/#/session/~/s1/terminals/${terminal}`);
  await sees(page.locator(".screen"), "ready");
  return page;
}

story("keys, a composition and a paste reach the program as a terminal would send them", {}, async (world) => {
  const page = await openProgram(world, "desk", "stty raw -echo; printf '\\033[?1h\\033[?2004hready'; cat > typed");
  await page.locator(".screen").click();
  for (const key of ["a", "Control+r", "ArrowUp", "Tab", "Shift+Tab", "Backspace", "Alt+b", "F5", "Space"])
    await page.keyboard.press(key);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Input.imeSetComposition", { text: "にほ", selectionStart: 2, selectionEnd: 2 });
  await devtools.send("Input.insertText", { text: "日本" });
  await page.evaluate(() => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", "pasted");
    document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
  });
  await until("the paste", () => world.read("typed").endsWith("~") && world.read("typed").includes("pasted"));
  assert.equal(world.read("typed"), "a\x12\x1bOA\t\x1b[Z\x7f\x1bb\x1b[15~ 日本\x1b[200~pasted\x1b[201~");
  await page.keyboard.press("F6");
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Interrupt");
});

story("a phone has the keys that its keyboard lacks", {}, async (world) => {
  const page = await openProgram(world, "phone", "stty raw -echo; printf ready; cat > typed");
  await field(page, "A line for the terminal").fill("sr");
  for (const key of ["Tab", "Up", "Esc", "Ctrl"]) await press(page, key);
  await field(page, "A line for the terminal").pressSequentially("d");
  await until("the keys", () => world.read("typed").endsWith("\x04"));
  assert.equal(world.read("typed"), "sr\t\x1b[A\x1b\x04");
});

story("wide characters keep their cells, and only a web link is a link", {}, async (world) => {
  const link = (address, text) => `\\033]8;;${address}\\033\\\\${text}\\033]8;;\\033\\\\`;
  const lines = `ab漢🚀─e\u0301\\033[31m|\\033[m\\n12345678\\033[31m|\\033[m\\n${link("https://example.com/", "good")} ${link("javascript:1", "bad")} <b>x</b>`;
  const page = await openProgram(world, "desk", `printf '${lines}\\nready'; cat`);
  const [first, second] = await page
    .locator(".screen")
    .getByText("|", { exact: true })
    .evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().x));
  assert.ok(Math.abs(first - second) < 1, `${first} and ${second}`);
  assert.deepEqual(await page.locator(".screen :is(a, b)").allTextContents(), ["good"]);
});
