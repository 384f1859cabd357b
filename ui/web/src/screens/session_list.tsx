// The sessions of every project and machine, with those that need the person first.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Session } from "ws/types.js";

import { age, firstLine, lastName, withoutMarkup } from "../format.js";
import { useActing, useNow } from "../link/hooks.js";
import { HERE, type Located, allSessions, machines, needsPerson } from "../link/machines.js";
import { DiffSize, Empty, Mark, dotted, toneOf } from "../parts/widgets.js";
import { route } from "../route.js";

/** With fewer sessions than this, there is nothing to search for. */
const MANY = 8;

export function placeOf({ machine, session }: Located): string {
  return dotted(machine.name !== HERE && machine.name, lastName(session.project ?? session.cwd));
}

function news(session: Session): string {
  const request = session.requests.find(({ urgency }) => urgency !== "offer");
  if (request) return firstLine(request.subject) || request.action;
  if (session.terminals.some((terminal) => terminal.needs_person)) return "a command waits for input";
  if (session.pull_request && session.state === "idle")
    return `pull request ${session.pull_request.number}, ${session.pull_request.state}`;
  return (session.agents.find(({ id }) => id === session.lead) ?? session.agents[0])?.status ?? "";
}

function Row({ machine, session, now }: Located & { now: number }): JSX.Element {
  const [screen, name, id] = route.value;
  const isFresh = session.unseen && session.state === "idle";
  const tone =
    needsPerson(session) && session.state !== "failed" ? "attention" : toneOf(isFresh ? "done" : session.state);
  return (
    <li>
      <a
        href={machine.addressOf(session.id)}
        aria-current={screen === "session" && name === machine.name && id === session.id}
      >
        <Mark state={isFresh ? "finished" : session.state} tone={tone} />
        <span class="grow">
          <span class="line-of">
            <span class="clipped grow strong">{session.name}</span>
            <span class="small muted">{age(session.updated_at, now)}</span>
          </span>
          <span class="line-of small">
            <span class="clipped grow muted">
              {dotted(placeOf({ machine, session }), withoutMarkup(news(session)))}
            </span>
            {session.diff.files > 0 && <DiffSize {...session.diff} />}
          </span>
        </span>
      </a>
    </li>
  );
}

function groupOf(session: Session): string {
  if (needsPerson(session)) return "Needs you";
  if (session.state === "working") return "Working";
  return session.is_archived ? "Archived" : "Recent";
}

export function SessionList(): JSX.Element {
  const [query, setQuery] = useState("");
  const { isBusy, act } = useActing();
  const now = useNow(30_000);
  const words = query.toLowerCase().split(/\s+/);
  const matches = (located: Located) => {
    const text = `${located.session.name} ${placeOf(located)} ${located.session.branch ?? ""}`.toLowerCase();
    return needsPerson(located.session) || words.every((word) => text.includes(word));
  };
  const shown = allSessions.value.filter(matches);
  const withOlder = machines.value.filter((machine) => machine.hasOlder.value);
  // Archived sessions are found only by searching.
  const groups = ["Needs you", "Working", "Recent", ...(query === "" ? [] : ["Archived"])];
  const hasArchive = allSessions.value.some(({ session }) => session.is_archived);
  return (
    <nav class="session-list" aria-label="Sessions">
      {(allSessions.value.length >= MANY || hasArchive) && (
        <input
          type="search"
          aria-label="Find a session"
          placeholder="Find a session"
          value={query}
          onInput={(event) => setQuery(event.currentTarget.value)}
        />
      )}
      {groups.map((group) => {
        const members = shown.filter(({ session }) => groupOf(session) === group);
        return (
          members.length > 0 && (
            <section key={group}>
              <h2 class={group === "Needs you" ? "label attention" : "label"}>{group}</h2>
              <ul>
                {members.map((located) => (
                  <Row key={`${located.machine.name}/${located.session.id}`} {...located} now={now} />
                ))}
              </ul>
            </section>
          )
        );
      })}
      {shown.length === 0 && machines.value[0]?.hasHeard.value && (
        <Empty>{query === "" ? "No sessions yet." : "No session matches."}</Empty>
      )}
      {withOlder.length > 0 && (
        <button
          class="quiet earlier"
          disabled={isBusy}
          onClick={() => act(() => Promise.all(withOlder.map((machine) => machine.loadOlder())))}
        >
          Older sessions
        </button>
      )}
      {machines.value.map(
        ({ name, connection }) =>
          name !== HERE &&
          connection.trouble.value !== null && (
            <p class="small muted unreachable">
              {name} cannot be reached. {connection.trouble.value}
            </p>
          ),
      )}
    </nav>
  );
}
