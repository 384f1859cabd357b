// Where the person is. It is all in the fragment, so the server has one page to serve.

import { signal } from "@preact/signals";

function fromAddress(): string[] {
  const parts = location.hash.startsWith("#/") ? location.hash.slice(2).split("/") : [];
  try {
    return parts.filter((part) => part !== "").map(decodeURIComponent);
  } catch {
    return [];
  }
}

export const route = signal(fromAddress());
addEventListener("hashchange", () => (route.value = fromAddress()));

export function address(...parts: string[]): string {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

export function go(to: string): void {
  location.hash = to;
}
