// This device's theme and notifications, and the devices that may get in.

import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { Device } from "ws/types.js";

import { desktopApp, startsAtLogin, tellDesktopApp } from "../desktop.js";
import { moment } from "../format.js";
import { useActing, useLoaded } from "../link/hooks.js";
import { collect } from "../link/machines.js";
import { canPush, turnPushOff, turnPushOn } from "../link/push.js";
import { Dialog, FormDialog, useDialog } from "../parts/dialog.js";
import { Check, List, Select, dotted } from "../parts/widgets.js";
import { address } from "../route.js";
import { AUTOMATIC, theme } from "../theme.js";
import { Frame, type OnMachine } from "./frame.js";

interface PushProps extends OnMachine {
  /** It is undefined until the devices have been listed. */
  hasPush: boolean | undefined;
  onChange: () => void;
}

function PushSettings({ machine, hasPush, onChange }: PushProps): JSX.Element {
  const { isBusy, act } = useActing();
  return (
    <section class="stack">
      <h2>Notifications</h2>
      <p class="muted">
        {canPush
          ? "This device can be told when an agent needs you, also while the page is closed."
          : "This browser cannot get notifications here. On an iPhone, add the page to the home screen first."}
      </p>
      {canPush && (
        <div class="buttons">
          <button
            disabled={isBusy || hasPush === undefined}
            onClick={() => act(() => (hasPush ? turnPushOff : turnPushOn)(machine).then(onChange))}
          >
            Turn notifications {hasPush ? "off" : "on"}
          </button>
        </div>
      )}
    </section>
  );
}

/** The tray's menu has the same choice, but not every desktop has a tray. */
function DesktopSettings(): JSX.Element {
  useEffect(() => tellDesktopApp("ask_start_at_login"), []);
  return (
    <section class="stack">
      <h2>This app</h2>
      <p class="muted">While it runs, it tells you when an agent needs you, has finished or has failed.</p>
      <Check
        label="Start at login"
        checked={startsAtLogin.value}
        onChange={() => tellDesktopApp("toggle_start_at_login")}
      />
    </section>
  );
}

export function Settings({ machine }: OnMachine): JSX.Element {
  const { api } = machine;
  const devices = useLoaded(machine, () => collect(api.device.listAll()));
  const [dialog, openDialog] = useDialog();
  const { isBusy, act } = useActing();
  const hasPush = devices.value?.find((device) => device.is_current)?.has_push;

  const revoke = (device: Device) =>
    openDialog((close) => (
      <FormDialog
        title={device.is_current ? "Sign this device out?" : `Revoke ${device.name}?`}
        verb={device.is_current ? "Sign out" : "Revoke"}
        isDestructive
        onClose={close}
        onSubmit={() => api.device.revoke({ device: device.id }).then(devices.reload)}
      >
        <p>It loses its access at once, and needs a new code to get back in.</p>
      </FormDialog>
    ));
  const pairAnother = async () => {
    const { link, code, expires_at } = await api.device.pair();
    openDialog((close) => (
      <Dialog title="Pair another device" onClose={close}>
        <div class="stack">
          <p>Open this link on it, or type the code into the page. It works once, until {moment(expires_at)}.</p>
          <pre class="block">{link}</pre>
          <p class="total mono">{code}</p>
        </div>
      </Dialog>
    ));
  };
  const row = (device: Device) => (
    <li key={device.id}>
      <div class="grow">
        <p class="strong">{dotted(device.name, device.is_current && "this one")}</p>
        <p class="small muted">
          {dotted(device.scopes.join(", "), device.last_seen_at !== null && `last seen ${moment(device.last_seen_at)}`)}
        </p>
      </div>
      <button onClick={() => revoke(device)}>{device.is_current ? "Sign out" : "Revoke"}</button>
    </li>
  );
  return (
    <Frame title="Settings" back={address("more")}>
      <Select
        label="Theme"
        value={theme.value}
        choices={[AUTOMATIC, ...THEME_NAMES]}
        onChange={(name) => (theme.value = name)}
      />
      {desktopApp ? (
        <DesktopSettings />
      ) : (
        <PushSettings machine={machine} hasPush={hasPush} onChange={devices.reload} />
      )}
      <section class="stack">
        <h2>Devices</h2>
        <List of={devices} empty="There are none." row={row} />
        {machine.may("admin") ? (
          <div class="buttons">
            <button disabled={isBusy} onClick={() => act(pairAnother)}>
              Pair another device
            </button>
          </div>
        ) : (
          <p class="small muted">
            <code>ws web devices</code> lists the others.
          </p>
        )}
      </section>
      <p class="small">
        <a href="/licences.txt">Licences</a>
      </p>
      {dialog}
    </Frame>
  );
}
