// A session's settings, an outside agent's own options, and the ways to end a session.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Effort, Mode, Permissions, SessionConfigureParams } from "ws/types.js";

import { useLoaded } from "../link/hooks.js";
import { type Located, collect } from "../link/machines.js";
import { Dialog, FormDialog, Problem, useDialog } from "../parts/dialog.js";
import { messageOf, toast } from "../parts/toast.js";
import { Field, Select } from "../parts/widgets.js";
import { address, go } from "../route.js";

const MODES: Mode[] = ["code", "researcher", "plan"];
const PERMISSIONS: Permissions[] = ["auto", "manual", "plan", "accept-all"];
const EFFORTS: Effort[] = ["auto", "off", "low", "medium", "high", "xhigh", "max"];

export function Options({ machine, session, onClose }: Located & { onClose: () => void }): JSX.Element {
  const { api } = machine;
  const outside = session.agents[0]?.outside;
  // A new object draws the fields again, so that one which was refused shows its real value.
  const [outcome, setOutcome] = useState({ error: "" });
  const [dialog, openDialog] = useDialog();
  const models = useLoaded(machine, async () => (outside ? [] : collect(api.model.listAll())));
  const options = useLoaded(machine, () => collect(api.option.listAll({ session: session.id })), [outside?.offered_at]);

  const attempt = (work: Promise<unknown>) => {
    work.then(
      () => setOutcome({ error: "" }),
      (error: unknown) => setOutcome({ error: messageOf(error) }),
    );
  };
  const configure = (change: Partial<SessionConfigureParams>) =>
    attempt(api.session.configure({ session: session.id, ...change }));
  const remove = async () => {
    const { kept_worktrees } = await api.session.remove({ session: session.id });
    toast(kept_worktrees.map(({ path, reason }) => `${path} is kept: ${reason}`).join(". ") || "Deleted.");
    go(address());
  };
  const confirm = (verb: string, text: string, act: () => Promise<unknown>) =>
    openDialog((close) => (
      <FormDialog title={`${verb} ${session.name}?`} verb={verb} isDestructive onClose={close} onSubmit={act}>
        <p>{text}</p>
      </FormDialog>
    ));
  const disabled = !machine.may("message");
  return (
    <Dialog title="Options" onClose={onClose}>
      <div class="stack">
        <Field label="Name">
          <input
            disabled={disabled}
            defaultValue={session.name}
            onChange={(event) => configure({ name: event.currentTarget.value })}
          />
        </Field>
        <div class="fields">
          {!outside && (
            <>
              <Select
                label="Model"
                value={session.model ?? ""}
                choices={models.value?.map((model) => model.name) ?? []}
                disabled={disabled}
                onChange={(model) => configure({ model })}
              />
              <Select
                label="Reasoning"
                value={session.reasoning}
                choices={EFFORTS}
                disabled={disabled}
                onChange={(effort) => configure({ reasoning: effort as Effort })}
              />
            </>
          )}
          <Select
            label="Mode"
            value={session.mode}
            choices={MODES}
            disabled={disabled}
            onChange={(mode) => configure({ mode: mode as Mode })}
          />
          <Select
            label="Permissions"
            value={session.permissions}
            choices={PERMISSIONS}
            disabled={disabled}
            onChange={(permissions) => configure({ permissions: permissions as Permissions })}
          />
          {options.value?.map((option) => (
            <Select
              label={`${outside?.name ?? ""}: ${option.name}`}
              value={option.current}
              choices={option.values.map(({ id, name }) => ({ value: id, label: name }))}
              disabled={!machine.may("admin")}
              onChange={(value) =>
                attempt(api.option.set({ session: session.id, option: option.id, value }).then(options.reload))
              }
            />
          ))}
        </div>
        {!machine.may("admin") && (
          <p class="small muted">Allowing an agent more needs a device with the admin scope.</p>
        )}
        <Problem text={outcome.error} />
        <div class="buttons">
          {machine.may("shell") && (
            <button
              onClick={() =>
                confirm("Stop", "This ends its turn and all its terminals.", () =>
                  api.session.stop({ session: session.id }),
                )
              }
            >
              Stop
            </button>
          )}
          {machine.may("shell") && (
            <button
              onClick={() =>
                attempt(
                  api.command.run({ session: session.id, name: "archive", argument: session.is_archived ? "off" : "" }),
                )
              }
            >
              {session.is_archived ? "Bring back" : "Stop and archive"}
            </button>
          )}
          {machine.may("admin") && (
            <button onClick={() => confirm("Delete", "Its conversation and terminals go for good.", remove)}>
              Delete
            </button>
          )}
        </div>
      </div>
      {dialog}
    </Dialog>
  );
}
