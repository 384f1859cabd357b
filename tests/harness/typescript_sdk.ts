// Tries the installed TypeScript SDK on a model that runs each message as a command. It prints nothing if all is well.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { connect, type Item } from "ws-workspace-sdk";

const WAIT_FOR_GO = "until [ -e go ]; do sleep 0.05; done";
const DISCONNECTED = { name: "disconnected", code: 10 };

function children(): number[] {
  const listed = spawnSync("pgrep", ["-P", String(process.pid)], { encoding: "utf8" }).stdout;
  return listed.split("\n").filter(Boolean).map(Number);
}

async function collect<Element>(elements: AsyncIterable<Element>): Promise<Element[]> {
  const all = [];
  for await (const element of elements) all.push(element);
  return all;
}

async function optionsErrorsPagesAndKeys(): Promise<void> {
  mkdirSync("inner");
  const ws = await connect({ cwd: "inner", variables: { COLOUR: "blue" } });
  const made = [];
  for (const idempotencyKey of ["a", "b", "a", "c"]) made.push((await ws.session.create({}, { idempotencyKey })).id);
  assert.equal(made[0], made[2]);
  const listed = (await collect(ws.session.listAll({ limit: 1 }))).map((session) => session.id);
  assert.deepEqual(listed.slice(-3), [made[0], made[1], made[3]]);
  const { id: terminal } = await ws.shell.run({ session: made[0], command: "echo $COLOUR > colour; seq 100000" });
  await ws.terminal.wait({ terminal });
  assert.equal(readFileSync("inner/colour", "utf8"), "blue\n");
  assert.ok((await ws.terminal.read({ terminal, history: true })).lines.includes("100000"));
  await ws.close();

  const box = await connect({ host: "box", cwd: process.env.FAR_FOLDER });
  const far = await box.session.create();
  assert.deepEqual([far.id, far.cwd], ["s1", process.env.FAR_FOLDER]);
  await box.close();

  const reader = await connect({ scopes: ["read"] });
  await assert.rejects(reader.session.create(), { name: "forbidden", code: 2 });
  await assert.rejects(reader.session.get({ session: "s999" }), { name: "not_found" });
  await reader.close();
  // @ts-expect-error: There is no such scope.
  await assert.rejects(connect({ scopes: ["root"] }), { ...DISCONNECTED, message: /root/ });
  await assert.rejects(connect({ path: "./no-such-ws" }), { ...DISCONNECTED, message: /no-such-ws/ });
}

async function callsOverlapAndEndWithTheChild(): Promise<void> {
  let ws = await connect();
  const sent = await ws.message.send({ session: { permissions: "manual" }, text: "echo overlapped" });
  const turn = ws.turn.wait({ turn: sent.turn });
  while ((await ws.request.list()).items.length === 0) await sleep(20);
  await ws.request.answer({ session: sent.session, verdict: "approve" });
  assert.match((await turn).answer, /overlapped/);

  const { id: terminal } = await ws.terminal.create({ session: sent.session, argv: ["sleep", "600"] });
  const open = [ws.terminal.wait({ terminal }), ws.terminal.wait({ terminal }), collect(ws.notifications())];
  await ws.server.get();
  process.kill(children()[0], "SIGKILL");
  await Promise.all(open.map((call) => assert.rejects(call, DISCONNECTED)));
  await assert.rejects(ws.server.get(), DISCONNECTED);
  await ws.close();

  ws = await connect();
  const stillOpen = assert.rejects(ws.terminal.wait({ terminal }), DISCONNECTED);
  for await (const _ of ws.streamTranscript(sent.session)) break;
  assert.equal(children().length, 1);
  const stream = ws.streamTranscript(sent.session);
  const updates = collect(stream);
  while (stream.cursor === undefined) await sleep(20);
  await ws.close();
  await Promise.all([stillOpen, updates]);
}

async function aStreamOutlivesARestartAndNotAStop(): Promise<void> {
  let ws = await connect();
  const sent = await ws.message.send({ session: {}, text: `${WAIT_FOR_GO}; echo resumed` });
  const items: Item[] = [];
  for await (const update of ws.streamTranscript(sent.session, { after: sent.after, untilTurn: sent.turn })) {
    if (update.method === "transcript/changed") items.push(...update.params.items);
    if (items.some((item) => item.status === "running") && !existsSync("go")) {
      execFileSync("ws", ["server", "restart"]);
      writeFileSync("go", "");
    }
  }
  await ws.close();

  ws = await connect();
  const whole = await collect(ws.transcript.listAll({ session: sent.session }));
  const finished = items.filter((item) => item.status === "done");
  assert.deepEqual(finished, whole);
  assert.match(whole[whole.length - 1].text, /resumed/);

  const stream = ws.streamTranscript(sent.session);
  const updates = collect(stream);
  while (stream.cursor === undefined) await sleep(20);
  execFileSync("ws", ["server", "stop"]);
  await assert.rejects(updates, DISCONNECTED);
  assert.equal(spawnSync("ws", ["server", "status"]).status, 1);
  await ws.close();
}

for (const check of [optionsErrorsPagesAndKeys, callsOverlapAndEndWithTheChild, aStreamOutlivesARestartAndNotAStop]) {
  await check();
  assert.deepEqual(children(), [], check.name);
}
