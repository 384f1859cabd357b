// The stream of a transcript, which outlives a restart of the server.

import { setTimeout as sleep } from "node:timers/promises";

import { Connection, isServerRunning, type Listener, type Program, WsError } from "./connection.js";
import { Methods } from "./methods.js";
import type { Notification } from "./types.js";

// A stream looks for a new server for about ten seconds.
const RESUME_ATTEMPTS = 40;
const RESUME_PAUSE_MS = 250;

export type TranscriptUpdate = Extract<Notification, { method: "transcript/changed" | "transcript/draft" }>;

export interface StreamOptions {
  /** A stream's `cursor`, or a message's `after`. Without it, the first update has the latest page. */
  after?: string;
  /** End once all of this turn has been given. */
  untilTurn?: string;
  /** Also give the items of the session's sub-agents. */
  subAgents?: boolean;
}

/**
 * Gives `transcript/changed` and `transcript/draft` to one `for await`, and goes on from its cursor when the server is
 * restarted. It has a `ws api` of its own until that loop is left, or the client is closed.
 */
export class TranscriptStream implements AsyncIterable<TranscriptUpdate> {
  /** The `after` that goes on from the last update that was given. */
  cursor: string | undefined;
  readonly #program: Program;
  readonly #session: string;
  readonly #options: StreamOptions;
  readonly #onEnd: () => void;
  #connection: Connection | undefined;
  #hasEnded = false;

  /** @internal */
  constructor(program: Program, session: string, options: StreamOptions, onEnd: () => void) {
    this.cursor = options.after;
    this.#program = program;
    this.#session = session;
    this.#options = options;
    this.#onEnd = onEnd;
  }

  /** Ends the loop, also while it waits. */
  async close(): Promise<void> {
    this.#hasEnded = true;
    await this.#connection?.close();
    this.#onEnd();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<TranscriptUpdate> {
    let attemptsLeft = RESUME_ATTEMPTS;
    try {
      while (!this.#isClosed()) {
        this.#connection = new Connection(this.#program);
        const listener = this.#connection.listen();
        const ws = new Methods(this.#connection.call);
        try {
          const params = { session: this.#session, after: this.cursor, sub_agents: this.#options.subAgents };
          await ws.transcript.subscribe(params);
          attemptsLeft = RESUME_ATTEMPTS;
          yield* this.#read(ws, listener);
          return;
        } catch (error) {
          if (!(error instanceof WsError && ["disconnected", "overloaded"].includes(error.name))) throw error;
          await this.#connection.close();
          // A new `ws api` would start a server, and undo a person's `ws server stop`.
          do {
            if (this.#isClosed()) return;
            if (attemptsLeft === 0) throw error;
            attemptsLeft -= 1;
            await sleep(RESUME_PAUSE_MS);
          } while (!(await isServerRunning(this.#program)));
        }
      }
    } finally {
      await this.close();
    }
  }

  /** This is a function since the compiler assumes that a field stays as it was across an `await`. */
  #isClosed(): boolean {
    return this.#hasEnded;
  }

  async *#read(ws: Methods, listener: Listener): AsyncGenerator<TranscriptUpdate> {
    if (this.#options.untilTurn !== undefined) {
      // The server sends a reply only after the notifications that were due.
      ws.turn.wait({ turn: this.#options.untilTurn }).then(
        () => {
          listener.close();
        },
        (error: unknown) => {
          listener.close(error as WsError);
        },
      );
    }
    for await (const update of listener) {
      if (update.method === "transcript/changed") {
        this.cursor = update.params.cursor;
        yield update;
      } else if (update.method === "transcript/draft") {
        yield update;
      }
    }
  }
}
