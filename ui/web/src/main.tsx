import "./styles/main.css";

import { signal } from "@preact/signals";
import { type JSX, render } from "preact";

import { App } from "./app.js";
import { desktopApp } from "./desktop.js";
import { connectMachines, machines } from "./link/machines.js";
import { Pairing, takeCodeFromAddress } from "./screens/pairing.js";
import { followAppearance } from "./theme.js";

/** The code of a pairing link, until it has been used. A new link replaces this browser's token. */
const linkedCode = signal(takeCodeFromAddress());
addEventListener("hashchange", () => (linkedCode.value = takeCodeFromAddress()));

function Page(): JSX.Element {
  const [here] = machines.value;
  if (here && linkedCode.value === null) return <App here={here} />;
  return <Pairing linked={linkedCode.value} onPaired={() => (linkedCode.value = null)} />;
}

followAppearance();
connectMachines();
render(<Page />, document.body);

if ("serviceWorker" in navigator && !desktopApp) {
  navigator.serviceWorker
    .register("/sw.js")
    .catch((error: unknown) => console.warn("there will be no notifications", error));
}
