// One live terminal. The page fits itself to the terminal's size, and never the other way round.

import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Terminal } from "ws/types.js";

import { useActing } from "../link/hooks.js";
import type { Machine } from "../link/machines.js";
import { FormDialog, useDialog } from "../parts/dialog.js";
import { Scroller } from "../parts/scroller.js";
import { inBackground, messageOf, toast } from "../parts/toast.js";
import { dotted } from "../parts/widgets.js";
import { type Input, Keys, LEAVING_KEY, LineInput } from "./keyboard.js";
import { type Row, drawRow } from "./row.js";
import { Screen } from "./screen.js";

const HISTORY_PAGE = 500;

interface Scrollback {
  /** Newest first. */
  rows: Row[];
  next: string | null;
}

export function isRunning(terminal: Terminal): boolean {
  return terminal.state === "running" || terminal.state === "waiting";
}

export function stateOf(terminal: Terminal): string {
  if (terminal.needs_person) return "waiting for you";
  if (terminal.state !== "exited") return terminal.state === "lost" ? "lost" : "running";
  return terminal.signal === null ? `exit ${terminal.exit_code ?? "unknown"}` : `signal ${terminal.signal}`;
}

function PastRow({ row }: { row: Row }): JSX.Element {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (element.current) drawRow(element.current, row);
  }, [row]);
  return <div ref={element} />;
}

export function Pane({ machine, terminal }: { machine: Machine; terminal: Terminal }): JSX.Element {
  const { api, connection } = machine;
  const { id } = terminal;
  const frame = useRef<HTMLDivElement>(null);
  const rows = useRef<HTMLDivElement>(null);
  const field = useRef<HTMLTextAreaElement>(null);
  const tools = useRef<HTMLDivElement>(null);
  const screen = useRef<Screen | null>(null);
  const [scrollback, setScrollback] = useState<Scrollback | null>(null);
  const [dialog, openDialog] = useDialog();
  const { isBusy, act } = useActing();
  const link = connection.link.value;

  useEffect(() => {
    if (link === 0 || !frame.current || !rows.current) return;
    const shown = (screen.current ??= new Screen(frame.current, rows.current));
    const stop = connection.listen(({ method, params }) => {
      if (method === "terminal/changed" && params.terminal === id) shown.take(params);
    });
    inBackground(api.terminal.subscribe({ terminal: id }));
    return () => {
      stop();
      inBackground(api.terminal.unsubscribe({ terminal: id }));
    };
  }, [link]);

  const showLive = () => {
    setScrollback(null);
    screen.current?.freeze(false);
  };
  const loadEarlier = async () => {
    const page = await api.terminal.listHistory({ terminal: id, after: scrollback?.next, limit: HISTORY_PAGE });
    if (scrollback === null && page.items.length === 0) {
      toast("Nothing has scrolled off yet.");
      return;
    }
    screen.current?.freeze(true);
    setScrollback({ rows: [...(scrollback?.rows ?? []), ...page.items], next: page.next });
  };
  const send = async (...inputs: Input[]) => {
    if (scrollback) showLive();
    try {
      await api.terminal.input({ terminal: id, inputs });
      return true;
    } catch (error) {
      toast(messageOf(error), "failure");
      return false;
    }
  };
  const askToKill = () =>
    openDialog((close) => (
      <FormDialog
        title={`Kill ${id}?`}
        verb="Kill"
        isDestructive
        onClose={close}
        onSubmit={() => api.terminal.kill({ terminal: id })}
      >
        <p>This ends its command, and all that the command started.</p>
      </FormDialog>
    ));

  const mayAct = machine.may("shell") && (isRunning(terminal) || terminal.background.length > 0);
  const mayType = mayAct && isRunning(terminal) && !terminal.is_view_only;
  const isOnHost = terminal.agent !== null && terminal.reach === "host";
  return (
    <section class="pane" aria-label={`Terminal ${id}`}>
      <div class="pane-head">
        <div class="grow">
          <p class="mono clipped">{terminal.name ?? terminal.command}</p>
          <p class={terminal.needs_person ? "small attention" : "small muted"}>
            {dotted(id, stateOf(terminal), isOnHost && "on the host")}
            {mayType && <span class="desk-only muted"> · click to type, {LEAVING_KEY} to leave</span>}
          </p>
        </div>
        <div class="buttons" ref={tools}>
          {scrollback && <button onClick={showLive}>Back to live</button>}
          {mayAct && <button onClick={() => act(() => api.terminal.interrupt({ terminal: id }))}>Interrupt</button>}
          {mayAct && <button onClick={askToKill}>Kill</button>}
        </div>
      </div>
      <Scroller label="Screen" start={String(scrollback?.rows.length)}>
        {scrollback?.next !== null && (
          <button class="quiet earlier" disabled={isBusy} onClick={() => act(loadEarlier)}>
            Earlier output
          </button>
        )}
        <div
          ref={frame}
          class="screen"
          onClick={() => {
            if (getSelection()?.isCollapsed) field.current?.focus({ preventScroll: true });
          }}
        >
          <div class="past">{scrollback?.rows.map((row, index) => <PastRow key={index} row={row} />).reverse()}</div>
          <div class="live">
            <div class="screen-rows" ref={rows} />
            {mayType && (
              <Keys field={field} send={send} onLeave={() => tools.current?.querySelector("button")?.focus()} />
            )}
            <span class="cursor" />
          </div>
        </div>
      </Scroller>
      {mayType && <LineInput send={send} />}
      {dialog}
    </section>
  );
}
