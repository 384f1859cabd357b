// The rail of a session's agents, and the inspector of one.

import type { JSX } from "preact";
import type { Agent, Session } from "ws/types.js";

import { cost, count, duration, moment, tokens, withoutMarkup } from "../format.js";
import { useActing, useNow } from "../link/hooks.js";
import type { Located } from "../link/machines.js";
import { Facts, Mark, dotted } from "../parts/widgets.js";

export function elapsed(agent: Agent, now: number): number {
  return agent.elapsed_ms + Math.max(0, now - (agent.counting_since ?? now));
}

function allTokens(agent: Agent): number | null {
  return agent.input_tokens === null || agent.output_tokens === null ? null : agent.input_tokens + agent.output_tokens;
}

function depthOf(session: Session, agent: Agent): number {
  const parent = session.agents.find((other) => other.id === agent.parent);
  return parent ? depthOf(session, parent) + 1 : 0;
}

export function AgentLinks({ machine, session, current }: Located & { current?: string }): JSX.Element {
  const now = useNow(1000);
  return (
    <ul class="agent-links">
      {session.agents.map((agent) => (
        <li key={agent.id} style={{ "--depth": depthOf(session, agent) }}>
          <a href={machine.addressOf(session.id, "agents", agent.id)} aria-current={agent.id === current}>
            <Mark state={agent.state} />
            <span class="grow">
              <span class="clipped strong">{agent.name}</span>
              <span class="clipped small muted">{withoutMarkup(agent.status || agent.task)}</span>
              <span class="clipped small muted figures">
                {dotted(
                  `${tokens(allTokens(agent))} tokens`,
                  duration(elapsed(agent, now)),
                  count(agent.tool_calls, "tool"),
                )}
              </span>
            </span>
          </a>
        </li>
      ))}
    </ul>
  );
}

function Inspector({ machine, session, agent }: Located & { agent: Agent }): JSX.Element {
  const { isBusy, act } = useActing();
  const quotas = agent.quotas.map((quota): [string, string] => [
    quota.name,
    dotted(
      quota.used_percent !== null && `${quota.used_percent}% used`,
      quota.resets_at !== null && `resets ${moment(quota.resets_at)}`,
    ),
  ]);
  const window = agent.context_window === null ? "" : ` of ${tokens(agent.context_window)}`;
  return (
    <section class="card stack">
      <h2>{agent.name}</h2>
      <Facts
        rows={[
          ["State", dotted(agent.state, agent.status !== agent.state && agent.status)],
          ["Task", agent.task],
          ["Model", dotted(agent.outside?.name, agent.model)],
          [
            "Tokens",
            `${tokens(agent.input_tokens)} in, ${tokens(agent.cached_tokens)} cached, ${tokens(agent.output_tokens)} out`,
          ],
          ["Context", tokens(agent.context_tokens) + window],
          ["Cost", cost(agent.cost_usd)],
          ...quotas,
          ["Runs in", agent.confinement],
          ["Folder", session.cwd],
          ["Branch", agent.branch],
          ["Changed", agent.files.join("\n")],
        ]}
      />
      <div class="buttons">
        <a class="button" href={machine.addressOf(session.id, "chat", agent.id)}>
          Open its conversation
        </a>
        {agent.counting_since !== null && machine.may("message") && (
          <button disabled={isBusy} onClick={() => act(() => machine.api.session.interrupt({ session: agent.id }))}>
            Interrupt
          </button>
        )}
      </div>
    </section>
  );
}

export function Agents({ machine, session, agent }: Located & { agent: Agent }): JSX.Element {
  return (
    <div class="scrolls">
      <div class="column stack">
        <AgentLinks machine={machine} session={session} current={agent.id} />
        <Inspector machine={machine} session={session} agent={agent} />
      </div>
    </div>
  );
}
