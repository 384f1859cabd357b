// The two ways to type into a terminal: key by key at a desk, and a line at a time on a phone.

import type { JSX, RefObject } from "preact";
import { useState } from "preact/hooks";

import { Icon } from "../parts/icon.js";

export type Input = { key: string } | { text: string } | { paste: string };
type Send = (...inputs: Input[]) => Promise<unknown>;

const NAMES: Partial<Record<string, string>> = {
  " ": "space",
  ArrowDown: "down",
  ArrowLeft: "left",
  ArrowRight: "right",
  ArrowUp: "up",
  Backspace: "backspace",
  Delete: "delete",
  End: "end",
  Enter: "enter",
  Escape: "esc",
  Home: "home",
  Insert: "insert",
  PageDown: "pagedown",
  PageUp: "pageup",
  Tab: "tab",
};
/** Tab belongs to the program, so this takes the keyboard out, as it does in ws's own screen. */
export const LEAVING_KEY = "F6";
const IS_APPLE = /Mac|iPhone|iPad/.test(navigator.userAgent);

/** Gives `null` for a key that makes text, or that is the browser's. */
function keyName(event: KeyboardEvent): string | null {
  if (event.isComposing || event.metaKey || event.getModifierState("AltGraph")) return null;
  const special = NAMES[event.key] ?? (/^F\d+$/.test(event.key) ? event.key.toLowerCase() : undefined);
  const held = (event.ctrlKey ? "C-" : "") + (event.altKey ? "M-" : "");
  if (special !== undefined) {
    const isTextOrPaste = (special === "space" && held === "") || (special === "insert" && event.shiftKey);
    return isTextOrPaste ? null : held + (event.shiftKey ? "S-" : "") + special;
  }
  // On a Mac, Option makes characters.
  if (event.key.length > 1 || !(event.ctrlKey || (event.altKey && !IS_APPLE))) return null;
  // On another layout, Ctrl goes with the letter that the key has in Latin.
  const letter = event.key <= "~" ? event.key : (/^Key(\w)$/.exec(event.code)?.[1]?.toLowerCase() ?? event.key);
  const isClipboard = event.ctrlKey && (event.shiftKey ? /^[cv]$/i.test(letter) : letter === "v" && !IS_APPLE);
  return isClipboard ? null : held + letter;
}

interface KeysProps {
  field: RefObject<HTMLTextAreaElement | null>;
  send: Send;
  onLeave: () => void;
}

/** An unseen field at the cursor, where an input method shows what is being composed. */
export function Keys({ field, send, onLeave }: KeysProps): JSX.Element {
  const sendText = (element: HTMLTextAreaElement) => {
    if (element.value !== "") void send({ text: element.value });
    element.value = "";
  };
  return (
    <textarea
      ref={field}
      class="keys"
      aria-label={`Type into the terminal. ${LEAVING_KEY} leaves it.`}
      rows={1}
      placeholder=" "
      autocapitalize="off"
      autocomplete="off"
      spellcheck={false}
      onKeyDown={(event) => {
        const key = keyName(event);
        if (key === null) return;
        event.preventDefault();
        if (event.key === LEAVING_KEY) onLeave();
        else void send({ key });
      }}
      onInput={(event) => {
        if (!event.isComposing) sendText(event.currentTarget);
      }}
      onCompositionEnd={(event) => sendText(event.currentTarget)}
      onPaste={(event) => {
        event.preventDefault();
        void send({ paste: event.clipboardData?.getData("text/plain") ?? "" });
      }}
    />
  );
}

const KEY_ROW = [
  { key: "esc", label: "Esc", name: "Esc" },
  { key: "tab", label: "Tab", name: "Tab" },
  { key: "left", label: "←", name: "Left" },
  { key: "down", label: "↓", name: "Down" },
  { key: "up", label: "↑", name: "Up" },
  { key: "right", label: "→", name: "Right" },
  { key: "backspace", label: "⌫", name: "Backspace" },
];

/** Phones' keyboards rewrite words as they go, which only an ordinary field can follow. */
export function LineInput({ send }: { send: Send }): JSX.Element {
  const [line, setLine] = useState("");
  const [isSecret, setSecret] = useState(false);
  const [holdsControl, setControl] = useState(false);
  /** What was typed goes first, so that Tab can complete it. It stays if it could not be sent. */
  const press = async (key: string) => {
    const typed: Input[] = line === "" ? [] : [{ text: line }];
    setControl(false);
    setLine("");
    if ((await send(...typed, { key })) === false) setLine((since) => line + since);
  };
  // A press must not take the focus, which would close the keyboard.
  const keepFocus = (event: Event) => event.preventDefault();
  return (
    <div class="line-input">
      <div class="key-row">
        <button aria-pressed={holdsControl} onMouseDown={keepFocus} onClick={() => setControl(!holdsControl)}>
          Ctrl
        </button>
        {KEY_ROW.map(({ key, label, name }) => (
          <button aria-label={name} onMouseDown={keepFocus} onClick={() => void press(holdsControl ? `C-${key}` : key)}>
            {label}
          </button>
        ))}
      </div>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void press("enter");
        }}
      >
        <input
          {...(isSecret ? ({ type: "password" } as const) : ({ type: "text" } as const))}
          aria-label="A line for the terminal"
          placeholder="Type, then Enter"
          value={line}
          autocapitalize="off"
          autocomplete="off"
          autocorrect="off"
          spellcheck={false}
          enterkeyhint="send"
          onInput={(event) => {
            const { value } = event.currentTarget;
            if (!holdsControl || value.length !== line.length + 1) {
              setLine(value);
              return;
            }
            event.currentTarget.value = "";
            void press(`C-${value.slice(-1).toLowerCase()}`);
          }}
        />
        <button type="button" aria-pressed={isSecret} onMouseDown={keepFocus} onClick={() => setSecret(!isSecret)}>
          Hide
        </button>
        <button class="icon primary" aria-label="Enter" onMouseDown={keepFocus}>
          <Icon name="send" />
        </button>
      </form>
    </div>
  );
}
