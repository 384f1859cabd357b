// What is different in the window of the desktop app. The app's side is `ui/desktop/src/view.rs`.

import { signal } from "@preact/signals";

declare global {
  interface Window {
    /** The app sets it before the page's script runs. */
    desktopApp?: { token: string };
    /** Only the app's window has it. */
    ipc?: { postMessage: (message: string) => void };
  }
  interface WindowEventMap {
    "start-at-login": CustomEvent<boolean>;
  }
}

export const desktopApp = window.desktopApp;

/** In a browser it does nothing. */
export function tellDesktopApp(message: "lost" | "revoked" | "ask_start_at_login" | "toggle_start_at_login"): void {
  if (desktopApp) window.ipc?.postMessage(message);
}

export const startsAtLogin = signal(false);
addEventListener("start-at-login", ({ detail }) => (startsAtLogin.value = detail));
