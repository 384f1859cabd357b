// Starts a session, streams it, answers its requests, and types into a terminal. Run it in a project's folder.

import { type Client, connect } from "ws-workspace-sdk";

async function approveRequests(ws: Client, session: string): Promise<void> {
  const answered = new Set<string>();
  const notifications = ws.notifications();
  await ws.session.subscribe({ session });
  for await (const notification of notifications) {
    if (notification.method !== "session/changed") continue;
    for (const request of notification.params.sessions.flatMap((changed) => changed.requests)) {
      if (answered.has(request.id)) continue;
      answered.add(request.id);
      // A real program would ask a person here. This one lets the agent list files, and no more.
      const isAllowed = request.subject === "ls";
      console.log(isAllowed ? "approving:" : "denying:", request.subject);
      await ws.request.answer({ request: request.id, verdict: isAllowed ? "approve" : "deny" });
    }
  }
}

const ws = await connect({ client: "example" });
try {
  const { id: session } = await ws.session.create({ permissions: "manual" });
  approveRequests(ws, session).catch(console.error);

  const sent = await ws.message.send({ session, text: "Run `ls`, and tell me what is here." });
  for await (const update of ws.streamTranscript(session, { after: sent.after, untilTurn: sent.turn })) {
    if (update.method !== "transcript/changed") continue;
    for (const item of update.params.items) console.log(`${item.kind} ${item.status}: ${item.text || item.title}`);
  }

  const { id: terminal } = await ws.terminal.create({ session, argv: ["sh"] });
  await ws.terminal.write({ terminal, text: "echo $((6 * 7)); exit", enter: true });
  await ws.terminal.wait({ terminal });
  console.log((await ws.terminal.read({ terminal })).lines.join("\n").trim());
} finally {
  await ws.close();
}
