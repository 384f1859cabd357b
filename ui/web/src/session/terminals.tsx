// A session's terminals: the list, and one of them live.

import type { JSX } from "preact";
import type { Terminal } from "ws/types.js";

import { useActing, useLoaded } from "../link/hooks.js";
import type { Located } from "../link/machines.js";
import { Problem } from "../parts/dialog.js";
import { Empty, Mark, type Tone } from "../parts/widgets.js";
import { go } from "../route.js";
import { Pane, isRunning, stateOf } from "../terminal/pane.js";

/** A new shell has no screen of ws's own to take its size from. */
const SIZE_AT_DESK = { cols: 110, rows: 34 };
const SIZE_ON_PHONE = { cols: 52, rows: 30 };
const PHONE_PIXELS = 600;

function toneOf(terminal: Terminal): Tone {
  if (terminal.needs_person) return "attention";
  if (isRunning(terminal)) return "working";
  return terminal.exit_code === 0 ? "success" : "failure";
}

/** Those that need the person come first, then those that run, and the latest before the earlier. */
export function byUrgency(terminals: Terminal[]): Terminal[] {
  const rank = (terminal: Terminal) => Number(terminal.needs_person) + Number(isRunning(terminal));
  return terminals.toSorted((one, other) => rank(other) - rank(one) || other.started_at - one.started_at);
}

export function TerminalLinks({ machine, session, current }: Located & { current?: string }): JSX.Element {
  return (
    <ul class="terminal-links">
      {byUrgency(session.terminals).map((terminal) => (
        <li key={terminal.id}>
          <a href={machine.addressOf(session.id, "terminals", terminal.id)} aria-current={terminal.id === current}>
            <Mark state={stateOf(terminal)} tone={toneOf(terminal)} />
            <span class="mono clipped">{terminal.name ?? terminal.command}</span>
          </a>
        </li>
      ))}
    </ul>
  );
}

export function Terminals({ machine, session, chosen }: Located & { chosen: string | undefined }): JSX.Element {
  const { isBusy, act } = useActing();
  const listed = session.terminals.find((terminal) => terminal.id === chosen);
  // A session lists only the latest of those that have ended.
  const older = useLoaded(
    machine,
    async () => (listed || !chosen ? undefined : machine.api.terminal.wait({ terminal: chosen, timeout_seconds: 0 })),
    [chosen, listed === undefined],
  );
  const terminal = listed ?? (older.value?.id === chosen ? older.value : undefined);
  const openShell = async () => {
    const size = innerWidth < PHONE_PIXELS ? SIZE_ON_PHONE : SIZE_AT_DESK;
    const shell = await machine.api.terminal.create({ session: session.id, placement: "own_layout", ...size });
    go(machine.addressOf(session.id, "terminals", shell.id));
  };
  return (
    <div class="terminals">
      <nav class="terminal-bar" aria-label="Terminals">
        <TerminalLinks machine={machine} session={session} current={chosen} />
        {machine.may("shell") && (
          <button disabled={isBusy} onClick={() => act(openShell)}>
            New shell
          </button>
        )}
      </nav>
      <Problem text={older.error} />
      {terminal && <Pane key={terminal.id} machine={machine} terminal={terminal} />}
      {chosen === undefined && <Empty>Every command that the agent runs shows here, live.</Empty>}
    </div>
  );
}
