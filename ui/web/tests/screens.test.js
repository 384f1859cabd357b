import assert from "node:assert/strict";
import { resolve } from "node:path";

import { atEachSize } from "./each.js";
import { EVERY_SCOPE, call, choose, field, follow, inspect, loses, press, say, sees, until, visit } from "./world.js";

const TASKS = {
  "Write the notes": [
    [call("write", { path: "NOTES.md", content: "Notes\n" })],
    [say("I wrote **the notes** for 1.4.")],
  ],
  "Update the": [[say("Looking"), new Promise(() => {})]],
};

atEachSize("the queue, what happened while away, and usage", TASKS, async (world, size) => {
  await world.ws("queue", "add", "Write the notes for the release");
  await world.ws("wait", "s1");
  const page = await world.open(size);
  await follow(page, "New task");
  await field(page, "Task").fill("Update the dependencies");
  await press(page, "Add to the queue");
  await sees(page, "Queued as");
  await press(page, "Dismiss");

  await visit(page, "Queue");
  for (const text of ["NOTES.md", "for 1.4", "1 attempt"]) await sees(page.getByRole("main"), text);
  await press(page, "Cancel");
  await page.getByRole("button", { name: "Retry" }).waitFor();
  await inspect(page, "queue");

  await visit(page, "Away");
  await sees(page.getByRole("main"), "for 1.4");
  await inspect(page, "away");
  await press(page, "Mark all as seen");
  await sees(page, "Nothing has happened");

  await visit(page, "Usage");
  await sees(page.locator(".total"), "$0.08");
  await inspect(page, "usage");
  await choose(page, "Show", "Tokens");
  await sees(page.locator(".total"), "25.4K");
});

atEachSize("schedules and workflows", {}, async (world, size) => {
  await world.ws("run", "Say hello");
  const page = await world.open(size, EVERY_SCOPE);
  await visit(page, "Schedules");
  await press(page, "New schedule");
  await page.getByRole("textbox", { name: "Task" }).fill("Triage the new reports");
  await page.getByLabel(/^When/).fill("99 9 * * *");
  await page.getByRole("alert").waitFor();
  await page.getByLabel(/^When/).fill("0 9 1 1 *");
  await page.getByRole("alert").waitFor({ state: "detached" });
  await inspect(page, "new-schedule");
  await press(page, "Add");
  await sees(page.locator(".rows"), "Triage the new reports");
  await inspect(page, "schedules");
  await press(page, "Remove");
  await press(page.getByRole("dialog"), "Remove");
  await sees(page, "Nothing is scheduled.");

  await visit(page, "Workflows");
  await press(page, "New workflow");
  await field(page, "Name").fill("greet");
  await press(page, "Write it");
  const editor = page.locator("textarea.editor");
  await editor.fill("description: Greets\nsteps:\n  - id: hi\n    promt: Hello\n");
  await sees(page.getByRole("alert"), "promt");
  await inspect(page, "editor");
  await editor.fill(
    "description: Greets someone\ninputs: {who: null}\nsteps:\n  - id: hi\n    prompt: Hello {{trigger.payload.who}}\n",
  );
  await press(page, "Save");
  await until("the file", () => world.read(".agents/workflows/greet.yaml").includes("Greets someone"));
  await press(page, "Dismiss");
  await visit(page, "Workflows");
  await sees(page, "Greets someone");
  await inspect(page, "workflows");
  await press(page, "Run greet");
  await page.getByRole("textbox", { name: "who" }).fill("Ada");
  await press(page, "Run");
  await sees(page.locator(".entries"), "Hello Ada");
  await page.locator(".entries").getByRole("img", { name: "done" }).waitFor();
});

atEachSize("providers, MCP servers, themes and devices", {}, async (world, size) => {
  const server = { command: "python3", args: [resolve("../../tests/harness/mcp.py")] };
  world.write("../state/mcp.json", JSON.stringify({ mcpServers: { tracker: server } }));
  await world.ws("run", "Say hello");
  await world.ws("web", "--listen", "127.0.0.1:0");
  await world.ws("web", "token");
  const page = await world.open(size, EVERY_SCOPE);
  await visit(page, "Providers");
  await sees(page, "tracker");
  await sees(page, "2 models");
  await inspect(page, "providers");
  await press(page, "Add a provider");
  await choose(page, "Provider", "vllm");
  await field(page, "Address").fill(world.modelUrl);
  await press(page, "Check and add");
  await sees(page, "vllm has 2 models");
  await press(page, "Dismiss");

  await visit(page, "Settings");
  await sees(page, "this one");
  await inspect(page, "settings");
  await press(page, "Revoke");
  await press(page.getByRole("dialog"), "Revoke");
  await loses(page, "Revoke");
  assert.equal((await world.json("web", "devices")).length, 1);
  await choose(page, "Theme", "nord");
  await page.reload();
  await sees(page, "this one");
  assert.equal(
    await page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor),
    "rgb(46, 52, 64)",
  );
});
