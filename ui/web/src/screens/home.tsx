// Starting a task, and everything that waits for the person.

import type { JSX } from "preact";

import { useActing, useOnce } from "../link/hooks.js";
import { allSessions } from "../link/machines.js";
import { toast } from "../parts/toast.js";
import { Field } from "../parts/widgets.js";
import { go } from "../route.js";
import { isSendKey } from "../session/composer.js";
import { Waiting } from "../session/request.js";
import { useStored } from "../storage.js";
import { Frame, MachineChoice, type OnMachine } from "./frame.js";
import { placeOf } from "./session_list.js";
import { useNewSession } from "./target.js";

function TaskForm({ machine }: OnMachine): JSX.Element {
  const [text, setText] = useStored("draft:new", "");
  const { value: session, fields } = useNewSession(machine);
  const { isBusy, act } = useActing();
  const once = useOnce();
  const isReady = session !== undefined && text.trim() !== "" && !isBusy;
  const start = () => {
    if (!isReady) return;
    act(async () => {
      const sent = await once([session, text], (options) => machine.api.message.send({ session, text }, options));
      setText("");
      go(machine.addressOf(sent.session));
    });
  };
  const queue = () => {
    if (!isReady) return;
    act(async () => {
      const task = await once([session, text], (options) => machine.api.task.add({ session, text }, options));
      setText("");
      toast(`Queued as ${task.id ?? task.session}.`);
    });
  };
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        start();
      }}
    >
      <Field label="Task">
        <textarea
          rows={4}
          placeholder="What should be done?"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={(event) => {
            if (!isSendKey(event)) return;
            event.preventDefault();
            start();
          }}
        />
      </Field>
      <MachineChoice />
      {fields}
      <div class="buttons">
        <button class="primary" disabled={!isReady}>
          Start
        </button>
        <button type="button" disabled={!isReady} onClick={queue}>
          Add to the queue
        </button>
      </div>
    </form>
  );
}

export function NewTask({ machine }: OnMachine): JSX.Element {
  const isReadOnly = machine.connection.scopes.value.length > 0 && !machine.may("message");
  return (
    <Frame title="New task">
      {isReadOnly ? (
        <p class="muted">Starting a task needs a device with the message scope.</p>
      ) : (
        <TaskForm machine={machine} />
      )}
    </Frame>
  );
}

/** The requests of all sessions, oldest first, so that a new one never moves the one that is being read. */
export function Inbox(): JSX.Element {
  const since = ({ session }: (typeof allSessions.value)[number]) =>
    Math.min(
      ...session.requests.map((request) => request.asked_at),
      ...session.terminals.filter((it) => it.needs_person).map((it) => it.started_at),
    );
  const waiting = allSessions.value.filter(
    (located) => located.session.state === "waiting" && isFinite(since(located)),
  );
  return (
    <div class="inbox stack" aria-live="polite">
      {waiting
        .toSorted((one, other) => since(one) - since(other))
        .map((located) => (
          <section key={`${located.machine.name}/${located.session.id}`} class="stack close">
            <h2 class="line-of">
              <a class="clipped" href={located.machine.addressOf(located.session.id)}>
                {located.session.name}
              </a>
              <span class="small muted">{placeOf(located)}</span>
            </h2>
            <Waiting {...located} />
          </section>
        ))}
    </div>
  );
}
