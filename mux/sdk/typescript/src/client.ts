import { Connection, type Listener, type Program } from "./connection.js";
import { Methods } from "./methods.js";
import type { CallOptions } from "./paging.js";
import { type StreamOptions, TranscriptStream } from "./stream.js";

export interface ConnectOptions extends Program {
  /** This program's name, for the audit. */
  client?: string;
}

/** Runs `ws api` until the client is closed. That starts the server if none runs. */
export async function connect({ client = "typescript", ...program }: ConnectOptions = {}): Promise<Client> {
  const ws = new Client(program, new Connection(program));
  try {
    await ws.initialize({ client });
  } catch (error) {
    await ws.close();
    throw error;
  }
  return ws;
}

/** Has each method of the API, as in `ws.session.create()` for `session/create`. Calls may overlap. */
export class Client extends Methods {
  readonly #program: Program;
  readonly #connection: Connection;
  readonly #streams = new Set<TranscriptStream>();

  /** @internal */
  constructor(program: Program, connection: Connection) {
    super(connection.call);
    this.#program = program;
    this.#connection = connection;
  }

  /** Calls a method by its name, such as one that is newer than this package. */
  call(method: string, params: object, options?: CallOptions): Promise<unknown> {
    return this.#connection.call(method, params, options);
  }

  /** Collects notifications from now on. Call it before you subscribe, so as not to miss the first. */
  notifications(): Listener {
    return this.#connection.listen();
  }

  /** Follows the transcript of a session or a sub-agent. */
  streamTranscript(session: string, options: StreamOptions = {}): TranscriptStream {
    const stream: TranscriptStream = new TranscriptStream(this.#program, session, options, () => {
      this.#streams.delete(stream);
    });
    this.#streams.add(stream);
    return stream;
  }

  /** Fails the open calls, ends the listeners and streams, and waits until their children are gone. Sessions go on. */
  async close(): Promise<void> {
    await Promise.all([this.#connection.close(), ...[...this.#streams].map((stream) => stream.close())]);
  }
}
