// Asking a machine for something from a component, and acting on it.

import { useEffect, useRef, useState } from "preact/hooks";

import { messageOf, toast } from "../parts/toast.js";
import { isLostLink } from "./connection.js";
import type { Machine } from "./machines.js";

export interface Loaded<T> {
  /** The last answer, which stays while the next is on its way. */
  value: T | undefined;
  error: string | undefined;
  reload: () => void;
}

/** Calls `load` now, after each new link, and whenever one of `inputs` changes. */
export function useLoaded<T>(machine: Machine, load: () => Promise<T>, inputs: unknown[] = []): Loaded<T> {
  const [state, setState] = useState<{ value?: T; error?: string }>({});
  const [round, setRound] = useState(0);
  const link = machine.connection.link.value;
  useEffect(() => {
    if (link === 0) return;
    let isWanted = true;
    load().then(
      (value) => {
        if (isWanted) setState({ value });
      },
      (error: unknown) => {
        if (isWanted && !isLostLink(error)) setState({ error: messageOf(error) });
      },
    );
    return () => (isWanted = false);
  }, [machine, link, round, ...inputs]);
  return { value: state.value, error: state.error, reload: () => setRound((last) => last + 1) };
}

export interface Acting {
  isBusy: boolean;
  /** Does `work` unless the last is still going on, and shows its error. */
  act: (work: () => Promise<unknown>) => void;
}

export function useActing(): Acting {
  const [isBusy, setBusy] = useState(false);
  // Two taps can come before the next render.
  const isGoingOn = useRef(false);
  const act = (work: () => Promise<unknown>) => {
    if (isGoingOn.current) return;
    isGoingOn.current = true;
    setBusy(true);
    work()
      .catch((error: unknown) => toast(messageOf(error), "failure"))
      .finally(() => {
        isGoingOn.current = false;
        setBusy(false);
      });
  };
  return { isBusy, act };
}

/** Sends something that must not happen twice. If the link is lost, sending the same again has the same key. */
export function useOnce(): <T>(what: unknown, send: (options: { idempotencyKey: string }) => Promise<T>) => Promise<T> {
  const unanswered = useRef<{ what: string; key: string } | null>(null);
  return async (what, send) => {
    const text = JSON.stringify(what);
    if (unanswered.current?.what !== text) unanswered.current = { what: text, key: crypto.randomUUID() };
    try {
      const reply = await send({ idempotencyKey: unanswered.current.key });
      unanswered.current = null;
      return reply;
    } catch (error) {
      if (!isLostLink(error)) unanswered.current = null;
      throw error;
    }
  };
}

/** The time, which moves on every `step` milliseconds. */
export function useNow(step: number): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), step);
    return () => clearInterval(timer);
  }, [step]);
  return Date.now();
}

/** Gives `value` once it has stayed the same for a moment. */
export function useSettled<T>(value: T, milliseconds = 300): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
