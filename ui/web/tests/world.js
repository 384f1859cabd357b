// A throwaway home with the real `ws`, a scripted model on loopback, and real Chromium on the page.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";

import axe from "axe-core";
import { chromium } from "playwright-core";

export const WS = resolve(process.env.WS_BIN ?? "../../target/debug/ws");
export const SIZES = {
  phone: { viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true },
  desk: { viewport: { width: 1440, height: 900 } },
};
export const EVERY_SCOPE = "read,message,approve,shell,admin";
const PATIENCE = Number(process.env.WS_TEST_PATIENCE ?? 60) * 1000;

export const say = (text) => ({ content: text });
export const call = (name, input) => ({ name, arguments: JSON.stringify(input) });
export const shell = (command) => call("shell", { command, wait_ms: 600_000 });

/** Waits until `check` gives something, and gives that. */
export async function until(what, check) {
  const deadline = Date.now() + PATIENCE;
  for (;;) {
    const value = await check();
    if (value) return value;
    assert.ok(Date.now() < deadline, `timed out waiting for ${what}`);
    await new Promise((wake) => setTimeout(wake, 20));
  }
}

function textOf({ content }) {
  return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
}

/** `scripts` has, for the start of a message, the replies that follow it. A step that is a promise holds the stream. */
function serveModel(scripts, requests) {
  return createServer(async (request, response) => {
    if (request.method === "GET") return response.end(JSON.stringify({ data: [{ id: "m" }, { id: "other" }] }));
    const body = JSON.parse(Buffer.concat(await request.toArray()));
    requests.push(body);
    const starts = Object.keys(scripts);
    const startOf = (message) => message.role === "user" && starts.find((start) => textOf(message).startsWith(start));
    const last = body.messages.findLastIndex(startOf);
    const replies = body.messages.slice(last).filter((message) => message.role === "assistant").length;
    const steps = (last >= 0 && scripts[startOf(body.messages[last])][replies]) || [say("Done.")];
    const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    let index = 0;
    for (const step of steps) {
      if (step instanceof Promise) await step;
      else if (step.name === undefined) send({ choices: [{ delta: step }] });
      else
        send({
          choices: [
            { delta: { tool_calls: [{ index: index++, id: `call_${requests.length}_${index}`, function: step }] } },
          ],
        });
    }
    send({ choices: [{ delta: {}, finish_reason: "stop" }], usage: { prompt_tokens: 12_400, completion_tokens: 310 } });
    response.end("data: [DONE]\n\n");
  });
}

export function launchBrowser() {
  const folders = process.env.PATH.split(delimiter);
  const found = folders
    .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)))
    .find(existsSync);
  assert.ok(found, "chromium is not installed");
  return chromium.launch({ executablePath: found, args: ["--disable-gpu", "--disable-quic"] });
}

export class World {
  requests = [];
  /** What the pages have logged as errors, and what they have tried to load from elsewhere. */
  complaints = [];
  #contexts = [];

  static async start(browser, scripts = {}, settings = "") {
    const world = new World();
    world.browser = browser;
    world.root = realpathSync(mkdtempSync("/tmp/ws"));
    world.project = join(world.root, "shop");
    world.env = {
      HOME: join(world.root, "home"),
      WS_HOME: join(world.root, "state"),
      PATH: process.env.PATH,
      SHELL: "/bin/sh",
      LANG: "C.UTF-8",
      WS_DIAGNOSTICS: "off",
      GIT_CONFIG_NOSYSTEM: "1",
    };
    world.model = serveModel(scripts, world.requests);
    await new Promise((ready) => world.model.listen(0, "127.0.0.1", ready));
    world.modelUrl = `http://127.0.0.1:${world.model.address().port}/v1`;
    const provider = `[providers.local]\napi = "chat"\nbase_url = "${world.modelUrl}"`;
    world.write(
      "../state/config.toml",
      `model = "local/m"\n${settings}\n${provider}\n[prices."local/m"]\ninput = 3\noutput = 15\n`,
    );
    world.write("../home/.profile", "PS1='$ '\n");
    world.write("../home/.gitconfig", "[user]\nname = t\nemail = t@example.com\n");
    world.write(
      "src/cart.js",
      "export function total(items) {\n  let sum = 0;\n  for (const item of items) sum += item.price;\n  return sum;\n}\n",
    );
    await world.sh("git init -qb main; git add .; git commit -qm first");
    return world;
  }

  write(name, text) {
    mkdirSync(dirname(join(this.project, name)), { recursive: true });
    writeFileSync(join(this.project, name), text);
  }

  read(name) {
    return existsSync(join(this.project, name)) ? readFileSync(join(this.project, name), "utf8") : "";
  }

  async run(program, words) {
    const running = promisify(execFile)(program, words, { cwd: this.project, env: this.env, maxBuffer: 1 << 28 });
    running.child.stdin.end();
    return (await running).stdout.trim();
  }

  sh = (script) => this.run("sh", ["-ec", script]);
  ws = (...words) => this.run(WS, words);
  json = async (...words) => JSON.parse(await this.ws(...words, "--json"));

  async pairingLink(scopes) {
    const listen = this.url ? [] : ["--listen", "127.0.0.1:0"];
    const { url, link } = await this.json("web", ...listen, ...(scopes ? ["--scope", scopes] : []));
    this.url = url.replace(/\/$/, "");
    return link;
  }

  /** A browser that has not been paired. */
  async newPage(size) {
    const context = await this.browser.newContext({
      ...SIZES[size],
      locale: "en-GB",
      colorScheme: "dark",
      deviceScaleFactor: process.env.WS_PICTURES ? 2 : 1,
    });
    context.setDefaultTimeout(PATIENCE);
    this.#contexts.push(context);
    const page = await context.newPage();
    page.size = size;
    page.on("console", (message) => message.type() === "error" && this.complaints.push(message.text()));
    page.on("pageerror", (error) => this.complaints.push(error.stack));
    page.on(
      "request",
      (request) =>
        request.url().startsWith(this.url) || request.url().startsWith("data:") || this.complaints.push(request.url()),
    );
    return page;
  }

  async open(size, scopes) {
    const page = await this.newPage(size);
    await page.goto(await this.pairingLink(scopes));
    await page.getByRole("heading", { level: 1, name: "Needs you" }).waitFor({ state: "attached" });
    return page;
  }

  /** The browser itself logs each request that fails, which a test of a lost link or a refusal brings about. */
  forgive(pattern) {
    this.complaints = this.complaints.filter((text) => !pattern.test(text));
  }

  async textOfPages() {
    const pages = this.#contexts.flatMap((context) => context.pages());
    return JSON.stringify(await Promise.all(pages.map((page) => page.locator("body").innerText())));
  }

  async end() {
    for (const context of this.#contexts) await context.close();
    await this.ws("server", "stop");
    this.model.closeAllConnections();
    this.model.close();
    await this.sh(`chmod -R u+rwx ${this.root}`);
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
    assert.deepEqual(this.complaints, []);
  }
}

export const sees = (place, text) => place.getByText(text).filter({ visible: true }).first().waitFor();
export const loses = (place, text) =>
  until(`${text} to go`, async () => (await place.getByText(text).filter({ visible: true }).count()) === 0);
export const press = (place, name) => place.getByRole("button", { name, exact: typeof name === "string" }).click();
export const follow = (place, name) => place.getByRole("link", { name }).first().click();
export const field = (place, name) => place.getByLabel(name, { exact: true });
export const choose = (place, name, value) => place.getByRole("combobox", { name, exact: true }).selectOption(value);

/** Goes to one of the screens, as a person would at this size. */
export async function visit(page, name) {
  if (page.size === "phone") {
    if (page.url().includes("#/session/")) await follow(page, /^Sessions/);
    if (!["Queue", "Away"].includes(name)) await follow(page, /^More$/);
  }
  await follow(page, new RegExp(`^${name}$`));
}

/** Holds a screen to axe in light and dark, and to its width. With WS_PICTURES set to a folder, it saves pictures there. */
export async function inspect(page, name) {
  await page.evaluate(`globalThis.axe ? 0 : (() => { ${axe.source} })()`);
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    if (process.env.WS_PICTURES)
      await page.screenshot({
        path: `${process.env.WS_PICTURES}/${page.size}-${name}-${colorScheme}.png`,
        caret: "initial",
      });
    const { violations } = await page.evaluate(() => axe.run({ resultTypes: ["violations"], preload: false }));
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const words = serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
    assert.deepEqual(words, [], `${name}, ${colorScheme}`);
  }
  const tooWide = await page.evaluate(() =>
    [...document.querySelectorAll("body, .scrolls, .chat .scroller > div, dialog")]
      .filter((it) => it.scrollWidth > it.clientWidth)
      .map((it) => it.className),
  );
  assert.deepEqual(tooWide, [], `${name} scrolls sideways`);
}
