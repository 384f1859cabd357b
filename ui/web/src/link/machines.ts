// This machine and its hosts, each with its link and its sessions.

import { computed, effect, signal } from "@preact/signals";
import { Methods } from "ws/methods.js";
import type { Scope, Session } from "ws/types.js";

import { tellDesktopApp } from "../desktop.js";
import { inBackground } from "../parts/toast.js";
import { address } from "../route.js";
import { setToken, token } from "../storage.js";
import { Connection } from "./connection.js";

/** No host can have this name. */
export const HERE = "~";
const OLDER_PAGE = 50;

export class Machine {
  readonly connection: Connection;
  readonly api: Methods;
  readonly sessions = signal<ReadonlyMap<string, Session>>(new Map());
  readonly hasHeard = signal(false);
  readonly hasOlder = signal(false);
  #olderCursor: string | null = null;

  constructor(
    readonly name: string,
    deviceToken: string,
  ) {
    const path = name === HERE ? "/api" : `/api?host=${encodeURIComponent(name)}`;
    this.connection = new Connection(path, deviceToken, () => {
      tellDesktopApp("revoked");
      wasRevoked.value = true;
      setToken(null);
    });
    this.api = new Methods(this.connection.call);
    this.connection.listen(({ method, params }) => {
      if (method !== "session/changed") return;
      if (params.is_first) {
        this.hasOlder.value = params.has_older;
        this.#olderCursor = null;
      }
      const known = new Map(params.is_first ? [] : this.sessions.value);
      for (const session of params.sessions) known.set(session.id, session);
      for (const id of params.removed) known.delete(id);
      this.sessions.value = known;
      this.hasHeard.value = true;
    });
    effect(() => {
      if (this.connection.link.value > 0) inBackground(this.api.session.subscribe());
    });
  }

  get label(): string {
    return this.name === HERE ? "This machine" : this.name;
  }

  may(scope: Scope): boolean {
    return this.connection.scopes.value.includes(scope);
  }

  /** The page's address of one of its sessions, or of a part of that. */
  addressOf(session: string, ...part: string[]): string {
    return address("session", this.name, session, ...part);
  }

  /** Keeps sessions that the subscription left out. Those that it has told of are newer. */
  keep(sessions: Session[]): void {
    this.sessions.value = new Map([
      ...sessions.map((session) => [session.id, session] as const),
      ...this.sessions.value,
    ]);
  }

  async loadOlder(): Promise<void> {
    const before = this.sessions.value.size;
    while (this.hasOlder.value && this.sessions.value.size === before) {
      const page = await this.api.session.list({ order: "newest_first", after: this.#olderCursor, limit: OLDER_PAGE });
      this.keep(page.items);
      this.#olderCursor = page.next;
      this.hasOlder.value = page.next !== null;
    }
  }
}

export interface Located {
  machine: Machine;
  session: Session;
}

/** This machine comes first. There is none until the browser is paired. */
export const machines = signal<Machine[]>([]);
export const wasRevoked = signal(false);

export const allSessions = computed(() => {
  const all: Located[] = [];
  for (const machine of machines.value) {
    for (const session of machine.sessions.value.values()) all.push({ machine, session });
  }
  return all.sort((one, other) => other.session.updated_at - one.session.updated_at);
});

export function needsPerson(session: Session): boolean {
  if (session.state === "waiting") return true;
  if (session.is_archived || session.state === "working") return false;
  if (session.state === "failed") return session.unseen;
  const pull = session.pull_request;
  if (pull?.state !== "open" || session.is_following_up) return false;
  return pull.checks === "failed" || pull.has_conflicts || pull.review === "changes_requested";
}

export const needingPerson = computed(() => allSessions.value.filter(({ session }) => needsPerson(session)));

export async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** Keeps a link to each machine for as long as there is a token. */
export function connectMachines(): void {
  effect(() => {
    const deviceToken = token.value;
    if (deviceToken === null) return;
    const here = new Machine(HERE, deviceToken);
    machines.value = [here];
    const addHosts = async () => {
      const names = (await collect(here.api.host.listAll())).map((host) => host.name);
      const added = names.filter((name) => machines.value.every((machine) => machine.name !== name));
      if (added.length > 0)
        machines.value = [...machines.value, ...added.map((name) => new Machine(name, deviceToken))];
    };
    let hasHadLink = false;
    const stopLooking = effect(() => {
      if (here.connection.link.value > 0) {
        hasHadLink = true;
        inBackground(addHosts());
      } else if (hasHadLink) {
        tellDesktopApp("lost");
      }
    });
    return () => {
      stopLooking();
      for (const machine of machines.peek()) machine.connection.close();
      machines.value = [];
    };
  });
}
