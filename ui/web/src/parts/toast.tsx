// A short word on how something went.

import { signal } from "@preact/signals";
import type { JSX } from "preact";

import { isLostLink } from "../link/connection.js";
import { Icon } from "./icon.js";

type Tone = "plain" | "failure";

const SHOWN_MS = 5000;
const shown = signal<{ text: string; tone: Tone } | null>(null);
let timer: number | undefined;

/** A failure stays until it is closed, or the next word comes. */
export function toast(text: string, tone: Tone = "plain"): void {
  clearTimeout(timer);
  shown.value = text === "" ? null : { text, tone };
  if (tone === "plain") timer = window.setTimeout(() => (shown.value = null), SHOWN_MS);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For a call that nobody waits for. A lost link is shown elsewhere, and the call is made again on the next. */
export function inBackground(work: Promise<unknown>): void {
  work.catch((error: unknown) => {
    if (!isLostLink(error)) toast(messageOf(error), "failure");
  });
}

export function Toast(): JSX.Element {
  const current = shown.value;
  return (
    <div class="toast-place" role="status">
      {current && (
        <div class={`toast ${current.tone}`}>
          <p>{current.text}</p>
          <button class="icon" aria-label="Dismiss" onClick={() => toast("")}>
            <Icon name="close" />
          </button>
        </div>
      )}
    </div>
  );
}
