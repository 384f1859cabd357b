// Turning a one-time code into this browser's token.

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

import { wasRevoked } from "../link/machines.js";
import { Problem } from "../parts/dialog.js";
import { messageOf } from "../parts/toast.js";
import { Field } from "../parts/widgets.js";
import { setToken } from "../storage.js";

const SYSTEMS = ["iPhone", "iPad", "Android", "Windows", "Mac", "CrOS", "Linux"];
const BROWSERS = ["Firefox", "Edg", "Chrome", "Safari"];

function deviceName(): string {
  const first = (names: string[]) => names.find((name) => navigator.userAgent.includes(name));
  return `${first(BROWSERS)?.replace("Edg", "Edge") ?? "A browser"} on ${first(SYSTEMS) ?? "an unknown system"}`;
}

async function pair(code: string): Promise<void> {
  const body = JSON.stringify({ code, name: deviceName() });
  const response = await fetch("/pair", { method: "POST", headers: { "content-type": "application/json" }, body });
  const reply = (await response.json()) as { token?: string; error?: { message: string } };
  if (reply.token === undefined) throw new Error(reply.error?.message ?? response.statusText);
  wasRevoked.value = false;
  setToken(reply.token);
}

/** Takes the code out of a pairing link, so that it stays in no history. */
export function takeCodeFromAddress(): string | null {
  const code = /^#pair=([\w-]+)/.exec(location.hash)?.[1] ?? null;
  if (code !== null) history.replaceState(null, "", "/");
  return code;
}

export function Pairing({ linked, onPaired }: { linked: string | null; onPaired: () => void }): JSX.Element {
  const [code, setCode] = useState("");
  const [error, setError] = useState("");
  const attempt = (given: string) => {
    setError("");
    pair(given).then(onPaired, (failure: unknown) => setError(messageOf(failure)));
  };
  useEffect(() => {
    if (linked !== null) attempt(linked);
  }, [linked]);
  return (
    <main class="pairing">
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          attempt(code);
        }}
      >
        <h1 class="brand">ws</h1>
        {wasRevoked.value && <p role="alert">This device no longer has access.</p>}
        <p>
          Run <code>ws web</code> on your machine. Then scan its QR code, or type its code here.
        </p>
        <Field label="Code">
          <input
            class="mono"
            required
            autocapitalize="characters"
            autocomplete="one-time-code"
            spellcheck={false}
            value={code}
            onInput={(event) => setCode(event.currentTarget.value)}
          />
        </Field>
        <Problem text={error} />
        <button class="primary">Pair this device</button>
      </form>
    </main>
  );
}
