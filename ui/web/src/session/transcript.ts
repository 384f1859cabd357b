// An agent's conversation as it streams. After a lost link it goes on from its cursor.

import { batch, signal } from "@preact/signals";
import { useEffect, useMemo } from "preact/hooks";
import type { Item, TranscriptChanged } from "ws/types.js";

import type { Machine } from "../link/machines.js";
import { inBackground } from "../parts/toast.js";

const EARLIER_PAGE = 100;

/** Ids look like `e12.3`, and are in the order of their two numbers. */
function inOrder(one: Item, other: Item): number {
  const [event = 0, index = 0] = one.id.slice(1).split(".").map(Number);
  const [otherEvent = 0, otherIndex = 0] = other.id.slice(1).split(".").map(Number);
  return event - otherEvent || index - otherIndex;
}

function merged(older: Item[], newer: Item[]): Item[] {
  return [...new Map([...older, ...newer].map((item) => [item.id, item])).values()].sort(inOrder);
}

export class Transcript {
  /** It is null until the first page has come. */
  readonly items = signal<Item[] | null>(null);
  readonly draft = signal({ thinking: "", text: "" });
  readonly earlier = signal<string | null>(null);
  #cursor: string | null = null;

  constructor(
    private readonly machine: Machine,
    private readonly agent: string,
  ) {}

  /** Gives the function that ends the subscription. */
  subscribe(): () => void {
    const { api, connection } = this.machine;
    const stop = connection.listen(({ method, params }) => {
      if (method === "transcript/changed" && params.session === this.agent) this.#take(params);
      if (method === "transcript/draft" && params.session === this.agent) {
        const before = params.is_fresh ? { thinking: "", text: "" } : this.draft.value;
        this.draft.value = { thinking: before.thinking + params.thinking, text: before.text + params.text };
      }
    });
    // The reply that was streaming may have ended meanwhile.
    this.draft.value = { thinking: "", text: "" };
    inBackground(api.transcript.subscribe({ session: this.agent, after: this.#cursor }));
    return () => {
      stop();
      inBackground(api.transcript.unsubscribe({ session: this.agent }));
    };
  }

  #take(change: TranscriptChanged): void {
    this.#cursor = change.cursor;
    batch(() => {
      if (change.is_fresh) this.earlier.value = change.earlier;
      this.items.value = merged(change.is_fresh ? [] : (this.items.value ?? []), change.items);
    });
  }

  async loadEarlier(): Promise<void> {
    const after = this.earlier.value;
    const params = { session: this.agent, order: "newest_first", after, limit: EARLIER_PAGE } as const;
    const page = await this.machine.api.transcript.list(params);
    // A rewind meanwhile has made this page another conversation's.
    if (this.earlier.value !== after) return;
    batch(() => {
      this.items.value = merged(page.items, this.items.value ?? []);
      this.earlier.value = page.next;
    });
  }
}

export function useTranscript(machine: Machine, agent: string): Transcript {
  const transcript = useMemo(() => new Transcript(machine, agent), [machine, agent]);
  const link = machine.connection.link.value;
  useEffect(() => (link === 0 ? undefined : transcript.subscribe()), [transcript, link]);
  return transcript;
}
