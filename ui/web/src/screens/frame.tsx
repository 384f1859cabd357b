// What all screens but a session's have around them.

import { signal } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";

import { HERE, type Machine, machines } from "../link/machines.js";
import { Icon } from "../parts/icon.js";
import { Select } from "../parts/widgets.js";
import { address } from "../route.js";

/** The machine that the queue, the settings and a new task are about. */
export const chosenMachine = signal(HERE);

export interface OnMachine {
  machine: Machine;
}

export function MachineChoice(): JSX.Element | null {
  if (machines.value.length < 2) return null;
  const choices = machines.value.map(({ name, label }) => ({ value: name, label }));
  return (
    <Select
      label="Machine"
      value={chosenMachine.value}
      choices={choices}
      onChange={(name) => (chosenMachine.value = name)}
    />
  );
}

interface Props {
  title: string;
  /** Where a phone's arrow leads. A screen of the bar at the bottom has none. */
  back?: string | null;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Frame({ title, back = address(), actions, children }: Props): JSX.Element {
  return (
    <>
      <div class="top ruled">
        {back !== null && (
          <a class="button icon phone-only" href={back} aria-label="Back">
            <Icon name="back" />
          </a>
        )}
        <h1 class="grow clipped">{title}</h1>
        {actions}
      </div>
      <div class="scrolls" role="region" aria-label={title} tabIndex={0}>
        <div class="column stack">{children}</div>
      </div>
    </>
  );
}
