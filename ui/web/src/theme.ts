// The person's theme, and the part of the window that a phone's keyboard leaves.

import { effect, signal } from "@preact/signals";

import { load, store } from "./storage.js";

export const AUTOMATIC = "auto";
export const theme = signal(load("theme", AUTOMATIC));

function tintBrowser(): void {
  const colour = getComputedStyle(document.documentElement).getPropertyValue("--background");
  document.querySelector('meta[name="theme-color"]')?.setAttribute("content", colour);
}

export function followAppearance(): void {
  effect(() => {
    store("theme", theme.value);
    document.documentElement.dataset.theme = theme.value;
    tintBrowser();
  });
  matchMedia("(prefers-color-scheme: light)").addEventListener("change", tintBrowser);
  // Safari lays its keyboard over the page, and does not make the page shorter.
  const viewport = window.visualViewport;
  viewport?.addEventListener("resize", () => {
    if (viewport.scale > 1) return;
    document.documentElement.style.setProperty("--room", `${viewport.height}px`);
    scrollTo(0, 0);
  });
}
