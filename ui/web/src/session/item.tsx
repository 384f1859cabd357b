// One entry of a conversation.

import type { ComponentChildren, JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Item, Step } from "ws/types.js";

import { duration, firstLine, moment, visible } from "../format.js";
import { useLoaded } from "../link/hooks.js";
import type { Machine } from "../link/machines.js";
import { Code } from "../parts/code.js";
import { Dialog, Problem, useDialog } from "../parts/dialog.js";
import { Hunks } from "../parts/diff.js";
import { Icon } from "../parts/icon.js";
import { Markdown } from "../parts/markdown.js";
import { DiffSize, Mark, dotted } from "../parts/widgets.js";

/** A longer change starts folded. */
const SHORT_DIFF_LINES = 16;
const STEP_STATES = { pending: "pending", in_progress: "running", completed: "done" } as const;

interface Props {
  machine: Machine;
  /** The id of the session, which a sub-agent's item does not have. */
  session: string;
  item: Item;
}

function Picture({ machine, item, image }: Props & { image: string }): JSX.Element {
  const { value, error } = useLoaded(machine, () => machine.api.image.get({ session: item.agent, image }), [image]);
  if (value === undefined) return <p class="small muted">{error ?? "Loading an image…"}</p>;
  return (
    <img class="picture" alt={`An image with ${item.title}`} src={`data:${value.media_type};base64,${value.data}`} />
  );
}

/** The stored event that an item was made from. */
function Source({ machine, item, onClose }: Props & { onClose: () => void }): JSX.Element {
  const event = item.id.split(".")[0] ?? "";
  const { value, error } = useLoaded(machine, () => machine.api.event.get({ session: item.agent, event }));
  return (
    <Dialog title={`Event ${event}`} onClose={onClose}>
      <p class="small muted">{dotted(`In the log of ${item.agent}`, moment(item.at))}</p>
      <Problem text={error} />
      <pre class="block">{value && <Code text={JSON.stringify(value, null, 2)} language="json" />}</pre>
    </Dialog>
  );
}

/** What is folded away is not drawn. */
function Fold(props: { head: ComponentChildren; startsOpen?: boolean; body: () => ComponentChildren }): JSX.Element {
  const [chosen, setChosen] = useState<boolean | null>(null);
  const isOpen = chosen ?? props.startsOpen ?? false;
  return (
    <details open={isOpen}>
      <summary
        onClick={(event) => {
          event.preventDefault();
          setChosen(!isOpen);
        }}
      >
        {props.head}
      </summary>
      {isOpen && <div class="folded">{props.body()}</div>}
    </details>
  );
}

function Call({ machine, session, item }: Props): JSX.Element {
  const diffs = item.diffs ?? [];
  const added = diffs.reduce((sum, diff) => sum + diff.added, 0);
  const removed = diffs.reduce((sum, diff) => sum + diff.removed, 0);
  const took = item.started_at && item.ended_at ? duration(item.ended_at - item.started_at) : "";
  const ending =
    item.status === "done" || item.status === "failed" ? (item.remark ?? took) : item.status.replace("_", " ");
  const head = (
    <>
      <Mark state={item.status} />
      <span class="muted">{item.tool ?? "$"}</span>
      <span class="mono clipped grow">{firstLine(item.title)}</span>
      {item.is_on_host && <span class="small attention">host</span>}
      {diffs.length > 0 ? (
        <DiffSize added={added} removed={removed} />
      ) : (
        <span class="small muted ending">{ending}</span>
      )}
    </>
  );
  const body = () => (
    <>
      {(item.title.includes("\n") || item.title.length > 40) && <pre class="block">{visible(item.title)}</pre>}
      {diffs.map((diff) => (
        <>
          {diffs.length > 1 && <p class="mono small">{diff.path}</p>}
          <Hunks diff={diff} />
        </>
      ))}
      {item.text !== "" && (diffs.length === 0 || item.text.includes("\n")) && (
        <pre class="block output" tabIndex={0}>
          {item.text}
        </pre>
      )}
      <p class="small links">
        {item.terminal && (
          <a href={machine.addressOf(session, "terminals", item.terminal)}>Open terminal {item.terminal}</a>
        )}
        {item.sub_agent && <a href={machine.addressOf(session, "chat", item.sub_agent)}>Open its conversation</a>}
      </p>
    </>
  );
  const isShortChange = diffs.length > 0 && added + removed <= SHORT_DIFF_LINES;
  return <Fold head={head} body={body} startsOpen={isShortChange || item.status === "failed"} />;
}

function Plan({ steps }: { steps: Step[] }): JSX.Element {
  return (
    <ul class="plan" aria-label="Plan">
      {steps.map(({ step, status }) => (
        <li class={status}>
          <Mark state={STEP_STATES[status]} />
          {step}
        </li>
      ))}
    </ul>
  );
}

export function Aside({ title, text }: { title: string; text: string }): JSX.Element {
  return <Fold head={<span class="muted aside">{title}</span>} body={() => <Markdown text={text} />} />;
}

function Content(props: Props): JSX.Element {
  const { item } = props;
  switch (item.kind) {
    case "reply":
      return <Markdown text={item.text} />;
    case "thinking":
      return <Aside title="Thinking" text={item.text} />;
    case "summary":
      return <Aside title="The conversation was summarised" text={item.text} />;
    case "tool":
    case "command":
      return <Call {...props} />;
    case "plan":
      return <Plan steps={item.steps ?? []} />;
    case "prompt":
    case "answer":
      return (
        <div class="said">
          <p class="verbatim">
            <span class="unseen">{item.title}: </span>
            {item.text}
          </p>
          {item.attachments && <p class="small">{item.attachments.join(", ")}</p>}
        </div>
      );
    default:
      return <p class="verbatim remark">{item.text || item.title}</p>;
  }
}

export function Entry(props: Props): JSX.Element {
  const { item } = props;
  const [dialog, openDialog] = useDialog();
  const content = useMemo(
    () => (
      <div class="entry-body">
        <Content {...props} />
        {item.images?.map((image) => (
          <Picture key={image} {...props} image={image} />
        ))}
      </div>
    ),
    [item],
  );
  return (
    <li class={`entry ${item.kind}-entry`}>
      {content}
      <button
        class="icon source"
        aria-label={`Source of ${item.id}`}
        title="Source"
        onClick={() => openDialog((close) => <Source {...props} onClose={close} />)}
      >
        <Icon name="more" />
      </button>
      {dialog}
    </li>
  );
}
