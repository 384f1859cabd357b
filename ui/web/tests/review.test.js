import assert from "node:assert/strict";

import { atEachSize, story } from "./each.js";
import { EVERY_SCOPE, call, field, follow, inspect, press, say, sees, until } from "./world.js";

const CHANGING = {
  "Fix the cart": [
    [
      call("edit", { path: "src/cart.js", old: "item.price;", new: "item.price * item.quantity;" }),
      call("write", { path: "NOTES.md", content: "Prices are per item.\n" }),
    ],
    [say("Fixed.")],
  ],
};

async function openReview(world, size, options, scopes) {
  await world.ws("run", ...options, "Fix the cart total");
  const page = await world.open(size, scopes);
  await follow(page, "Fix the cart total");
  await follow(page, /^Review/);
  await sees(page.locator(".line.added"), "quantity");
  return page;
}

atEachSize("comments go to the agent, and a worktree is merged", CHANGING, async (world, size) => {
  const page = await openReview(world, size, ["--worktree"]);
  await press(page, "Comment on src/cart.js:3");
  await until("the focus", () => page.evaluate(() => document.activeElement.tagName === "TEXTAREA"));
  await page.keyboard.type("What if it is missing?");
  await page.reload();
  await sees(page, "Send 1 comment");
  await inspect(page, "review");
  await press(page, "Send 1 comment");
  await sees(page.locator(".entries"), "Done.");
  assert.match(
    JSON.stringify(world.requests.at(-1).messages.slice(-2)),
    /src\/cart.js:3\\n\+.*quantity;\\nWhat if it is missing\?/,
  );

  await follow(page, /^Review/);
  await press(page, "Merge");
  await press(page.getByRole("dialog"), "Merge");
  await until("the merge", () => world.read("NOTES.md") !== "");
});

story("changes are committed with the person's message", CHANGING, async (world) => {
  const page = await openReview(world, "phone", []);
  await press(page, "Commit");
  await page.getByRole("textbox", { name: "Commit message" }).fill("Count quantities");
  await inspect(page, "commit");
  await press(page.getByRole("dialog"), "Commit");
  await sees(page, "Committed.");
  assert.equal(await world.sh("git log -1 --format=%s; git status --short"), "Count quantities");
});

story("a branch is pushed for a pull request, after the plan is shown", CHANGING, async (world) => {
  await world.sh("git init -q --bare ../forge.git; git remote add origin $PWD/../forge.git; git push -q origin main");
  const page = await openReview(world, "desk", ["--branch", "fix"], EVERY_SCOPE);
  await press(page, "Pull request");
  await sees(page.getByRole("dialog"), "push fix to");
  await inspect(page, "pull-request");
  assert.equal(await field(page, "Title").count(), 0);
  await press(page, "Push");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.equal(await world.sh("git -C ../forge.git show fix:NOTES.md"), "Prices are per item.");
});
