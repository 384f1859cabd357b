// One session: its header, its four parts, and on a wide screen its rail.

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

import { cost } from "../format.js";
import { useLoaded } from "../link/hooks.js";
import { type Located, type Machine, needingPerson } from "../link/machines.js";
import { Problem } from "../parts/dialog.js";
import { Icon } from "../parts/icon.js";
import { inBackground } from "../parts/toast.js";
import { DiffSize, Empty, Mark, WebLink, dotted } from "../parts/widgets.js";
import { address } from "../route.js";
import { Frame } from "../screens/frame.js";
import { placeOf } from "../screens/session_list.js";
import { AgentLinks, Agents } from "./agents.js";
import { Chat } from "./chat.js";
import { Options } from "./options.js";
import { Review } from "./review.js";
import { TerminalLinks, Terminals, byUrgency } from "./terminals.js";

interface Place {
  part: string;
  /** An agent's id, or a terminal's. */
  detail: string | undefined;
}

function Rail({ machine, session }: Located): JSX.Element {
  return (
    <aside class="rail" aria-label="Agents and terminals">
      <h2 class="label">Agents</h2>
      <AgentLinks machine={machine} session={session} />
      {session.terminals.length > 0 && <h2 class="label">Terminals</h2>}
      <TerminalLinks machine={machine} session={session} />
      {session.ports.length > 0 && <h2 class="label">Servers</h2>}
      {session.ports.map(({ url }) => (
        <p class="small port">
          <WebLink to={url}>{url}</WebLink>
        </p>
      ))}
    </aside>
  );
}

function Tabs({ machine, session, part }: Located & { part: string }): JSX.Element {
  const firstTerminal = byUrgency(session.terminals)[0];
  const tab = (name: string, ...detail: string[]) => ({
    href: machine.addressOf(session.id, name, ...detail),
    "aria-current": part === name ? ("page" as const) : undefined,
  });
  return (
    <nav class="tabs" aria-label="Parts of the session">
      <a {...tab("chat")}>Chat {session.requests.length > 0 && part !== "chat" && <Mark state="waiting" />}</a>
      <a {...(firstTerminal ? tab("terminals", firstTerminal.id) : tab("terminals"))}>
        Terminals {firstTerminal?.needs_person && <Mark state="waiting" />}
      </a>
      <a {...tab("review")}>Review {session.diff.files > 0 && <DiffSize {...session.diff} />}</a>
      <a {...tab("agents")}>
        Agents {session.agents.length > 1 && <span class="small muted">{session.agents.length}</span>}
      </a>
    </nav>
  );
}

/** A turn that ends before the person's eyes is no news afterwards. */
function useMarkSeen({ machine, session }: Located): void {
  useEffect(() => {
    const mark = () => {
      if (session.unseen && !document.hidden && machine.may("message"))
        inBackground(machine.api.session.markSeen({ session: session.id }));
    };
    mark();
    document.addEventListener("visibilitychange", mark);
    return () => document.removeEventListener("visibilitychange", mark);
  }, [session.unseen]);
}

function Open({ machine, session, part, detail }: Located & Place): JSX.Element {
  const [showsOptions, setShowsOptions] = useState(false);
  useMarkSeen({ machine, session });
  const located = { machine, session };
  const agent = session.agents.find(({ id }) => id === (detail ?? session.lead)) ?? session.agents[0];
  const others = needingPerson.value.filter((other) => other.session !== session).length;
  return (
    <>
      <div class="top">
        <a
          class="button icon phone-only"
          href={address()}
          aria-label={others > 0 ? `Sessions, ${others} need you` : "Sessions"}
        >
          <Icon name="back" />
          {others > 0 && <span class="badge">{others}</span>}
        </a>
        <div class="grow">
          <h1 class="clipped">{session.name}</h1>
          <p class="small muted clipped">
            {dotted(
              placeOf(located),
              session.branch,
              agent?.outside?.name ?? session.model,
              session.mode !== "code" && session.mode,
              session.permissions !== "auto" && session.permissions,
              session.environment,
              Boolean(session.cost_usd) && cost(session.cost_usd),
            )}
          </p>
        </div>
        <button class="icon" aria-label="Options" title="Options" onClick={() => setShowsOptions(true)}>
          <Icon name="settings" />
        </button>
      </div>
      <Tabs {...located} part={part} />
      <div class="session-body">
        {part === "chat" && agent && <Chat key={agent.id} {...located} agent={agent} />}
        {part === "chat" && <Rail {...located} />}
        {part === "terminals" && <Terminals {...located} chosen={detail} />}
        {part === "review" && <Review {...located} />}
        {part === "agents" && agent && <Agents {...located} agent={agent} />}
      </div>
      {showsOptions && <Options {...located} onClose={() => setShowsOptions(false)} />}
    </>
  );
}

export function SessionScreen({ machine, id, ...place }: Place & { machine: Machine; id: string }): JSX.Element {
  const session = machine.sessions.value.get(id);
  const isMissing = session === undefined && machine.hasHeard.value;
  // The subscription leaves older sessions out.
  const { error } = useLoaded(machine, async () => {
    if (isMissing) machine.keep([await machine.api.session.get({ session: id })]);
  }, [isMissing]);
  if (session) return <Open machine={machine} session={session} {...place} />;
  return <Frame title="Session">{error === undefined ? <Empty>Loading…</Empty> : <Problem text={error} />}</Frame>;
}
