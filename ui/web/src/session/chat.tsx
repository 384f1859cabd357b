// The conversation of a session's agent, with what waits for the person at its end.

import type { JSX } from "preact";
import type { Agent, Item } from "ws/types.js";

import { duration } from "../format.js";
import { useActing, useNow } from "../link/hooks.js";
import type { Located, Machine } from "../link/machines.js";
import { Problem } from "../parts/dialog.js";
import { Markdown } from "../parts/markdown.js";
import { Scroller } from "../parts/scroller.js";
import { Empty, Mark, dotted } from "../parts/widgets.js";
import { elapsed } from "./agents.js";
import { Composer } from "./composer.js";
import { Aside, Entry } from "./item.js";
import { Waiting } from "./request.js";
import { type Transcript, useTranscript } from "./transcript.js";

/** This is a component of its own, so that each word that streams draws nothing else again. */
function Draft({ transcript }: { transcript: Transcript }): JSX.Element {
  const { thinking, text } = transcript.draft.value;
  return (
    <div class="draft">
      {thinking !== "" && <Aside title="Thinking" text={thinking} />}
      {text !== "" && <Markdown text={text} />}
    </div>
  );
}

/** A plan has an item of its own, so the call that set it says nothing more. */
function isWorthShowing({ tool, status }: Item): boolean {
  return status !== "done" || (tool !== "plan" && tool !== "update_plan");
}

function Entries({
  machine,
  session,
  transcript,
}: {
  machine: Machine;
  session: string;
  transcript: Transcript;
}): JSX.Element {
  const items = transcript.items.value;
  if (items === null) return <Empty>Loading…</Empty>;
  return (
    <div role="log" aria-label="Messages">
      <ol class="entries">
        {items.filter(isWorthShowing).map((item) => (
          <Entry key={item.id} machine={machine} session={session} item={item} />
        ))}
      </ol>
    </div>
  );
}

function Working({ agent }: { agent: Agent }): JSX.Element {
  const now = useNow(1000);
  const time = elapsed(agent, now);
  return (
    <p class="progress small muted">
      <Mark state="working" />
      <span class="clipped">{dotted(agent.status || "working", time >= 1000 && duration(time))}</span>
    </p>
  );
}

export function Chat({ machine, session, agent }: Located & { agent: Agent }): JSX.Element {
  const transcript = useTranscript(machine, agent.id);
  const { isBusy, act } = useActing();
  const retry = () => machine.api.command.run({ session: agent.id, name: "retry" });
  const mayWrite = machine.may("message") && !(session.is_workflow && agent.parent === null);
  return (
    <div class="chat">
      {agent.parent !== null && (
        <p class="banner">
          This is the conversation of {agent.name}.{" "}
          <a href={machine.addressOf(session.id, "chat", session.id)}>Back to the main agent</a>
        </p>
      )}
      <Scroller label="Conversation" start={transcript.earlier.value ?? ""}>
        <div class="column">
          {transcript.earlier.value !== null && (
            <button class="quiet earlier" disabled={isBusy} onClick={() => act(() => transcript.loadEarlier())}>
              Earlier messages
            </button>
          )}
          <Entries machine={machine} session={session.id} transcript={transcript} />
          <Draft transcript={transcript} />
          {agent.queued.map((text) => (
            <p class="said queued verbatim">
              {text} <span class="small muted">(waits for the agent)</span>
            </p>
          ))}
          {agent.state === "working" && <Working agent={agent} />}
          {agent.state === "failed" && machine.may("message") && (
            <div class="buttons">
              <button disabled={isBusy} onClick={() => act(retry)}>
                Try again
              </button>
            </div>
          )}
          <Problem text={session.store_error} />
          <div class="stack" aria-live="polite">
            <Waiting machine={machine} session={session} />
          </div>
        </div>
      </Scroller>
      {mayWrite && <Composer machine={machine} session={session} agent={agent} />}
    </div>
  );
}
