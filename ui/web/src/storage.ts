// What this browser keeps: its token, its drafts and its choices. `localStorage` is this origin's alone, unlike a cookie.

import { signal } from "@preact/signals";
import { useCallback, useState } from "preact/hooks";

import { desktopApp } from "./desktop.js";

export function load<T>(key: string, otherwise: T): T {
  const text = localStorage.getItem(key);
  return text === null ? otherwise : (JSON.parse(text) as T);
}

/** `null` and the empty text take no room. */
export function store(key: string, value: unknown): void {
  try {
    if (value === null || value === "") localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
  } catch (error) {
    // A full store must not keep a person from typing.
    console.warn(`${key} is not kept`, error);
  }
}

/** State that outlasts the page. A component that is given another `key` has to be made anew. */
export function useStored<T>(key: string, otherwise: T): [T, (value: T) => void] {
  const [value, setValue] = useState(() => load(key, otherwise));
  const save = useCallback(
    (next: T) => {
      store(key, next);
      setValue(next);
    },
    [key],
  );
  return [value, save];
}

/** The desktop app gives each page that it loads a new token, which is never stored. */
export const token = signal(desktopApp?.token ?? load<string | null>("token", null));

export function setToken(value: string | null): void {
  store("token", value);
  token.value = value;
}
