// Writing to an agent. As in the terminal, `!` starts a shell line and `/` a command.

import type { JSX } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Agent } from "ws/types.js";

import { useActing, useLoaded, useOnce } from "../link/hooks.js";
import { type Located, collect } from "../link/machines.js";
import { TextDialog, useDialog } from "../parts/dialog.js";
import { Icon } from "../parts/icon.js";
import { toast } from "../parts/toast.js";
import { go } from "../route.js";
import { load, useStored } from "../storage.js";

const COMMAND = /^\/([\w:-]+)(?:\s+([^]*))?$/;
const SHELL_LINE = /^(!!?)([^]+)$/;
const MAX_COMPLETIONS = 6;

/** With a finger, Enter makes a new line and the button sends. */
export function isSendKey(event: KeyboardEvent): boolean {
  const hasKeyboard = matchMedia("(pointer: fine)").matches || event.ctrlKey || event.metaKey;
  return event.key === "Enter" && !event.shiftKey && !event.isComposing && hasKeyboard;
}

export function Composer({ machine, session, agent }: Located & { agent: Agent }): JSX.Element {
  const { api } = machine;
  const draftKey = `draft:${machine.name}:${agent.id}`;
  const [draft, setDraft] = useStored(draftKey, "");
  const [selected, setSelected] = useState(0);
  const [dialog, openDialog] = useDialog();
  const sending = useActing();
  const stopping = useActing();
  const once = useOnce();
  const field = useRef<HTMLTextAreaElement>(null);
  const list = useId();
  useLayoutEffect(() => {
    if (!field.current) return;
    field.current.style.height = "0";
    field.current.style.height = `${field.current.scrollHeight}px`;
  }, [draft]);

  const start = /^\/([\w:-]*)$/.exec(draft)?.[1]?.toLowerCase();
  const commands = useLoaded(
    machine,
    async () => (start === undefined ? [] : collect(api.command.listAll({ session: agent.id }))),
    [start === undefined],
  );
  const completions = (commands.value ?? [])
    .filter((command) => start !== undefined && machine.may(command.scope))
    .filter((command) => [command.name, command.name.split(":").pop()].some((name) => name?.startsWith(start ?? "")))
    .slice(0, MAX_COMPLETIONS);
  const complete = (name: string) => {
    setDraft(`/${name} `);
    field.current?.focus();
  };

  const runCommand = async (name: string, argument: string) => {
    const result = await once(draft, (options) => api.command.run({ session: agent.id, name, argument }, options));
    if (result.session !== agent.id) go(machine.addressOf(result.session));
    else if (result.text.includes("\n"))
      openDialog((close) => <TextDialog title={`/${name}`} text={result.text} onClose={close} />);
    else toast(result.text);
  };
  const send = async () => {
    const [, name, argument = ""] = COMMAND.exec(draft.trimEnd()) ?? [];
    const [, marks, command] = SHELL_LINE.exec(draft) ?? [];
    if (name !== undefined) {
      await runCommand(name, argument);
    } else if (command !== undefined) {
      await once(draft, (options) =>
        api.shell.run({ session: agent.id, command: command.trim(), private: marks === "!!" }, options),
      );
    } else {
      await once(draft, (options) => api.message.send({ session: agent.id, text: draft }, options));
    }
    // The draft goes only now, and what was typed meanwhile stays.
    const current = load(draftKey, "");
    setDraft(current.startsWith(draft) ? current.slice(draft.length) : current);
  };
  const submit = () => {
    if (draft.trim() !== "") sending.act(send);
  };

  const onKeyDown = (event: KeyboardEvent) => {
    const chosen = completions[selected % completions.length];
    const isWhole = completions.some((command) => command.name === start);
    if (chosen && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
      setSelected((selected + (event.key === "ArrowDown" ? 1 : completions.length - 1)) % completions.length);
    } else if (chosen && ((event.key === "Tab" && !event.shiftKey) || (isSendKey(event) && !isWhole))) {
      complete(chosen.name);
    } else if (isSendKey(event)) {
      submit();
    } else {
      return;
    }
    event.preventDefault();
  };

  return (
    <form
      class="composer"
      onSubmit={(event) => {
        event.preventDefault();
        submit();
      }}
    >
      {completions.length > 0 && (
        <ul id={list} class="completions" role="listbox" aria-label="Commands">
          {completions.map(({ name, description }, index) => (
            <li id={`${list}-${index}`} role="option" aria-selected={index === selected} onClick={() => complete(name)}>
              <span class="mono">/{name}</span>
              <span class="clipped small">{description}</span>
            </li>
          ))}
        </ul>
      )}
      <div class="composer-box">
        <textarea
          ref={field}
          rows={1}
          aria-label="Message"
          aria-controls={completions.length > 0 ? list : undefined}
          aria-activedescendant={selected < completions.length ? `${list}-${selected}` : undefined}
          placeholder={agent.id === session.id ? "Message, /command or !shell" : `Message ${agent.name}`}
          value={draft}
          onInput={(event) => {
            setDraft(event.currentTarget.value);
            setSelected(0);
          }}
          onKeyDown={onKeyDown}
        />
        {agent.counting_since !== null && (
          <button
            type="button"
            class="icon"
            aria-label="Interrupt"
            title="Interrupt"
            onClick={() => stopping.act(() => api.session.interrupt({ session: agent.id }))}
          >
            <Icon name="stop" />
          </button>
        )}
        <button class="icon primary" aria-label="Send" disabled={sending.isBusy || draft.trim() === ""}>
          <Icon name="send" />
        </button>
      </div>
      {dialog}
    </form>
  );
}
