// Tasks that run at set times.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Schedule } from "ws/types.js";

import { lastName, moment } from "../format.js";
import { useLoaded, useSettled } from "../link/hooks.js";
import { collect } from "../link/machines.js";
import { FormDialog, Problem, useDialog } from "../parts/dialog.js";
import { Field, List, dotted } from "../parts/widgets.js";
import { address } from "../route.js";
import { Frame, MachineChoice, type OnMachine } from "./frame.js";
import { activityOn } from "./queue.js";
import { useNewSession } from "./target.js";

const CRON_FIELDS = 5;

/** A time is meant where the person is, which need not be where the server is. */
function whenOf(text: string): { cron?: string; at?: string; zone: string } {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return text.trim().split(/\s+/).length >= CRON_FIELDS ? { cron: text, zone } : { at: text, zone };
}

function NewSchedule({
  machine,
  onAdded,
  onClose,
}: OnMachine & { onAdded: () => void; onClose: () => void }): JSX.Element {
  const { value: session, fields } = useNewSession(machine);
  const [when, setWhen] = useState("0 9 * * 1-5");
  const settled = useSettled(when);
  const preview = useLoaded(machine, () => machine.api.schedule.preview(whenOf(settled)), [settled]);
  const add = async (text: string) => {
    if (session === undefined) throw new Error("There is no project to run it in.");
    await machine.api.schedule.add({ session, text, ...whenOf(when) });
    onAdded();
  };
  return (
    <FormDialog title="New schedule" verb="Add" onClose={onClose} onSubmit={(field) => add(field("task"))}>
      <Field label="Task">
        <textarea name="task" rows={3} required autofocus />
      </Field>
      <Field label="When: a cron line, a time such as 09:00, or “in 2h”">
        <input class="mono" required value={when} onInput={(event) => setWhen(event.currentTarget.value)} />
      </Field>
      <Problem text={preview.error} />
      <p class="small muted verbatim">{preview.value?.runs.slice(0, 3).join("\n")}</p>
      {fields}
    </FormDialog>
  );
}

export function Schedules({ machine }: OnMachine): JSX.Element {
  const schedules = useLoaded(machine, () => collect(machine.api.schedule.listAll()), [activityOn(machine)]);
  const [dialog, openDialog] = useDialog();
  const mayChange = machine.may("message");
  const remove = ({ id, text }: Schedule) =>
    openDialog((close) => (
      <FormDialog
        title="Remove this schedule?"
        verb="Remove"
        isDestructive
        onClose={close}
        onSubmit={() => machine.api.schedule.remove({ schedule: id }).then(schedules.reload)}
      >
        <p class="verbatim">{text}</p>
      </FormDialog>
    ));
  const row = (schedule: Schedule) => (
    <li key={schedule.id}>
      <div class="grow stack close">
        <p class="strong verbatim three-lines">{schedule.text}</p>
        <p class="small muted">
          {dotted(
            schedule.when,
            schedule.next_at !== null && `next ${moment(schedule.next_at)}`,
            schedule.session ?? lastName(schedule.cwd ?? ""),
          )}
        </p>
        <Problem text={schedule.failure} />
      </div>
      {mayChange && <button onClick={() => remove(schedule)}>Remove</button>}
    </li>
  );
  const add = () => openDialog((close) => <NewSchedule machine={machine} onAdded={schedules.reload} onClose={close} />);
  return (
    <Frame title="Schedules" back={address("more")} actions={mayChange && <button onClick={add}>New schedule</button>}>
      <MachineChoice />
      <List of={schedules} empty="Nothing is scheduled." row={row} />
      {dialog}
    </Frame>
  );
}
