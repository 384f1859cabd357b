import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";

import { atEachSize, story } from "./each.js";
import { EVERY_SCOPE, call, choose, field, follow, inspect, loses, press, say, sees, shell, until } from "./world.js";

const ANSWER = `The total ignored **quantities**. It now multiplies each price:

\`\`\`js
for (const item of items) sum += item.price * item.quantity;
\`\`\`

| Cart | Before | After |
|---|--:|--:|
| 3 × €4 | €4 | €12 |

- \`npm test\` passes
- Discounts are [unchanged](https://example.com/discounts)`;
const STEPS = [
  { step: "Find the cause", status: "completed" },
  { step: "Fix it and run the tests", status: "in_progress" },
];
const FIX = {
  "Fix the cart": [
    [
      { reasoning_content: "The loop looks wrong." },
      call("plan", { steps: STEPS }),
      call("read", { path: "src/cart.js" }),
    ],
    [
      call("edit", { path: "src/cart.js", old: "item.price;", new: "item.price * item.quantity;" }),
      call("agent", { name: "tester", task: "Check it" }),
    ],
    [say(ANSWER)],
  ],
  "Check it": [[shell("echo 14 tests passed")], [say("All green.")]],
};

atEachSize("a task is started, read and inspected", FIX, async (world, size) => {
  await world.ws("run", "Say hello");
  const page = await world.open(size);
  await follow(page, "New task");
  await field(page, "Task").fill("Fix the cart total");
  await choose(page, "Model", "local/other");
  await field(page, "In a worktree of its own").check();
  await inspect(page, "new-task");
  await press(page, "Start");

  await page.getByRole("cell", { name: "€12" }).waitFor();
  await page.locator(".code .hljs-keyword").first().waitFor();
  await sees(page.locator(".line.added"), "item.quantity");
  await sees(page.getByRole("list", { name: "Plan" }), "Find the cause");
  const session = await world.json("show", "s2");
  assert.ok(session.branch !== null && session.model === "local/other");
  await inspect(page, "chat");

  await page
    .getByRole("button", { name: /^Source of/ })
    .first()
    .click();
  await sees(page.getByRole("dialog"), '"prompt"');
  await inspect(page, "source");
  await page.keyboard.press("Escape");
  await press(page, "Options");
  await choose(page, "Mode", "plan");
  await until("the mode", async () => (await world.json("show", "s2")).mode === "plan");
  await choose(page, "Permissions", "accept-all");
  await sees(page.getByRole("dialog"), "needs the admin scope");
  await inspect(page, "options");
  await press(page, "Close");

  await follow(page, /^Agents/);
  await follow(page, /tester/);
  await page.getByRole("heading", { name: "tester" }).waitFor();
  await inspect(page, "agents");
  await follow(page, "Open its conversation");
  await sees(page.locator(".entries"), "All green.");
});

const ASKING = {
  "Tidy up": [[shell("rm -r src")], [say("Tidied.")]],
  "Pick one": [[call("ask", { question: "Which database?", choices: ["SQLite", "Postgres"] })], [say("Noted.")]],
  "Bump the price": [[call("edit", { path: "src/cart.js", old: "sum = 0", new: "sum = 1" })]],
};

atEachSize("a request is answered once, and goes from every device", ASKING, async (world, size) => {
  await world.ws("run", "Say hello");
  for (const task of ["Pick one for the orders", "Tidy up the sources"]) await world.ws("new", task);
  const page = await world.open(size);
  const other = await world.open("desk");
  await sees(page.locator(".inbox"), "rm -r src");
  await sees(other.locator(".inbox"), "rm -r src");
  await sees(page, "Which database?");
  assert.equal(await page.title(), "(2) ws");
  await inspect(page, "home");

  await page.getByRole("button", { name: "Approve" }).dblclick();
  await loses(other, "rm -r src");
  await world.ws("wait", "s3");
  const answers = (await world.json("audit")).filter(
    (entry) => entry.who === "person" && entry.subject.includes("rm -r src"),
  );
  assert.equal(answers.length, 1);
  assert.match(answers[0].why, /Chrome/);
  assert.equal(world.read("src/cart.js"), "");

  await press(other, "Postgres");
  await loses(page, "Which database?");
  await world.ws("wait", "s2");
  assert.match(JSON.stringify(world.requests.at(-1).messages.at(-1)), /Postgres/);
});

story("a device that may only read sees a change whole, and cannot answer", ASKING, async (world) => {
  await world.ws("new", "--permissions", "manual", "Bump the price");
  const page = await world.open("phone", "read");
  await sees(page.locator(".request .line.added"), "sum");
  await follow(page, "Bump the price");
  await sees(page, "This device can only look");
  assert.equal(
    (await page.getByRole("button", { name: "Approve" }).count()) + (await field(page, "Message").count()),
    0,
  );
  await inspect(page, "request");
});

const HOSTILE = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>

[a](javascript:document.title='run') [b](data:text/html,x) ![c](http://127.0.0.1:1/c.png) <b>bold</b> The end.`;
const ATTACK = { "<i>Go": [[say(HOSTILE), shell("rm -r src #\u202e<u>hidden</u>")]] };

story("text from a model is never markup", ATTACK, async (world) => {
  await world.ws("new", "<i>Go</i>");
  const page = await world.open("desk");
  await follow(page, "<i>Go</i>");
  await sees(page, "<b>bold</b> The end.");
  await sees(page.locator(".request"), "#<U+202E><u>hidden</u>");
  assert.equal(await page.locator("body :is(img, script, b, i, u)").count(), 0);
  assert.deepEqual(await page.locator(".markdown a").evaluateAll((links) => links.map((link) => link.href)), [
    "http://127.0.0.1:1/c.png",
  ]);
  assert.equal(await page.title(), "(1) ws");
});

story("a list keeps its first number", { Count: [[say("0. none\n1. one\n\nAnd:\n\n7. seven")]] }, async (world) => {
  await world.ws("run", "Count");
  const page = await world.open("desk");
  await follow(page, "Count");
  await sees(page.locator(".markdown"), "And:");
  assert.deepEqual(await page.locator(".markdown ol").evaluateAll((lists) => lists.map((list) => list.start)), [0, 7]);
});

let release;
const held = new Promise((open) => (release = open));
const SLOW = {
  Stream: [[say("The first half, "), held, say("and the second.")]],
  Hang: [[say("Thinking it over"), new Promise(() => {})]],
};

story("a reply streams, and commands, shell lines and images work", SLOW, async (world) => {
  world.write("logo.png", readFileSync("static/icon-192.png"));
  await world.ws("run", "Look at logo.png");
  const page = await world.open("desk");
  await follow(page, "Look at logo.png");
  await until("the image", () => page.locator("img.picture").evaluate((image) => image.naturalWidth === 192));
  const send = async (text) => {
    await field(page, "Message").fill(text);
    await page.keyboard.press("Enter");
  };
  await send("Stream");
  await sees(page.locator(".draft"), "The first half,");
  release();
  await sees(page.locator(".entries"), "The first half, and the second.");
  assert.equal(await page.locator(".chat").getByText("The first half").count(), 1);

  await send("Hang");
  await sees(page.locator(".draft"), "Thinking it over");
  await press(page, "Interrupt");
  await sees(page.locator(".entries"), /interrupted/i);
  await send("!echo $((6 * 7)) > answer");
  await until("the shell line", () => world.read("answer") === "42\n");
  await until("an empty draft", async () => (await field(page, "Message").inputValue()) === "");
  await field(page, "Message").fill("/stat");
  await page.getByRole("option", { name: /status/ }).waitFor();
  await inspect(page, "completion");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await sees(page.getByRole("dialog"), "local/m");
});

const MANY = {
  Count: Array.from({ length: 130 }, (_, step) => [
    say(`Step ${step}.`),
    call("plan", { steps: [{ step: `n${step}`, status: "pending" }] }),
  ]),
};

story("a long conversation opens at its end, and its start can be reached", MANY, async (world) => {
  await world.ws("run", "Count");
  const page = await world.open("phone");
  await follow(page, "Count");
  await sees(page.locator(".entries"), "Done.");
  await until("the end", async () => (await page.locator(".entries").getByText("Done.").boundingBox()).y < 844);
  assert.equal(await page.getByText("Step 0.").count(), 0);
  const earlier = page.getByRole("button", { name: "Earlier messages" });
  while ((await earlier.count()) > 0) {
    const before = await page.locator(".entry").count();
    await earlier.click();
    await until("a page", async () => (await page.locator(".entry").count()) > before);
  }
  const steps = await page.getByText(/^Step \d+\.$/).allTextContents();
  assert.deepEqual(
    steps,
    Array.from({ length: 130 }, (_, step) => `Step ${step}.`),
  );
});

story("an outside agent's own options are offered and set", {}, async (world) => {
  const agent = `[agents.fake]\nacp = ["python3", "${resolve("../../tests/harness/agent.py")}"]\nenvironment = "host"\n`;
  world.write("../state/config.toml", world.read("../state/config.toml") + agent);
  await world.ws("run", "--agent", "fake", "Hello");
  const page = await world.open("phone", EVERY_SCOPE);
  await follow(page, "Hello");
  await press(page, "Options");
  const model = page.getByRole("combobox", { name: /^fake: model$/i });
  const before = (await world.json("show", "s1")).agents[0].model;
  await model.selectOption({ index: 1 });
  await until("the agent's other model", async () => (await world.json("show", "s1")).agents[0].model !== before);
  await inspect(page, "outside-options");
});

story("a request can be answered with the keyboard alone", ASKING, async (world) => {
  await world.ws("new", "Tidy up");
  const page = await world.open("desk");
  const deny = page.getByRole("button", { name: "Deny", disabled: false });
  await deny.waitFor();
  for (let presses = 0; !(await deny.evaluate((button) => button === document.activeElement)); presses++) {
    assert.ok(presses < 6, "the request is not among the first stops");
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
  await sees(page.getByRole("status"), "Denied.");
  assert.notEqual(world.read("src/cart.js"), "");
});
