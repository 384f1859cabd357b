// The queue of tasks, and what happened while the person was away.

import type { JSX } from "preact";
import type { Task } from "ws/types.js";

import { cost, count, duration, moment } from "../format.js";
import { type Loaded, useActing, useLoaded } from "../link/hooks.js";
import type { Machine } from "../link/machines.js";
import { Markdown } from "../parts/markdown.js";
import { List, Mark, dotted } from "../parts/widgets.js";
import { address } from "../route.js";
import { Frame, MachineChoice, type OnMachine } from "./frame.js";

/** It changes when a task could have. No subscription tells of tasks themselves. */
export function activityOn(machine: Machine): string {
  const sessions = [...machine.sessions.value.values()];
  return sessions
    .map((it) => `${it.id} ${it.state} ${it.state === "working" ? it.agents.length : it.updated_at}`)
    .join();
}

function TaskRow({ machine, task, reload }: OnMachine & { task: Task; reload: () => void }): JSX.Element {
  const { api } = machine;
  const { isBusy, act } = useActing();
  const { id, state, began_at, ended_at } = task;
  const button = (label: string, work: (id: string) => Promise<unknown>) =>
    id !== null &&
    machine.may("message") && (
      <button disabled={isBusy} onClick={() => act(() => work(id).then(reload))}>
        {label}
      </button>
    );
  const isOpen = state === "queued" || state === "working" || state === "waiting";
  return (
    <li>
      <Mark state={state} />
      <div class="grow stack close">
        <a class="strong verbatim three-lines" href={machine.addressOf(task.session)}>
          {task.text || task.name}
        </a>
        <p class="small muted">
          {dotted(
            state,
            task.source !== "person" && `from a ${task.source}`.replace("a agent", "an agent"),
            task.attempts > 0 && count(task.attempts, "attempt"),
            began_at !== null && moment(began_at),
            began_at !== null && ended_at !== null && duration(ended_at - began_at),
            Boolean(task.cost_usd) && cost(task.cost_usd),
          )}
        </p>
        {task.result !== "" &&
          (state === "done" ? <Markdown text={task.result} /> : <p class="verbatim">{task.result}</p>)}
        {task.files.length > 0 && (
          <p class="small mono verbatim">
            <a href={machine.addressOf(task.session, "review")}>{task.files.join(", ")}</a>
          </p>
        )}
        <div class="buttons">
          {state === "queued" && button("Do next", (task) => api.task.move({ task, place: 1 }))}
          {isOpen && button("Cancel", (task) => api.task.cancel({ task }))}
          {!isOpen && state !== "done" && button("Retry", (task) => api.task.retry({ task }))}
        </div>
      </div>
    </li>
  );
}

function Tasks({ machine, tasks, empty }: OnMachine & { tasks: Loaded<Task[]>; empty: string }): JSX.Element {
  const row = (task: Task) => (
    <TaskRow key={task.id ?? task.agent} machine={machine} task={task} reload={tasks.reload} />
  );
  return <List of={tasks} empty={empty} row={row} />;
}

export function Queue({ machine }: OnMachine): JSX.Element {
  const tasks = useLoaded(machine, async () => (await machine.api.task.list()).items, [activityOn(machine)]);
  const add = machine.may("message") && (
    <a class="button" href={address("new")}>
      Add a task
    </a>
  );
  return (
    <Frame title="Queue" back={null} actions={add}>
      <MachineChoice />
      <Tasks machine={machine} tasks={tasks} empty="The queue is empty." />
    </Frame>
  );
}

export function Away({ machine }: OnMachine): JSX.Element {
  const tasks = useLoaded(machine, async () => (await machine.api.away.list()).items, [activityOn(machine)]);
  const { isBusy, act } = useActing();
  const clear = machine.may("message") && tasks.value?.some((task) => task.is_news) && (
    <button disabled={isBusy} onClick={() => act(() => machine.api.session.markSeen().then(tasks.reload))}>
      Mark all as seen
    </button>
  );
  return (
    <Frame title="Away" back={null} actions={clear}>
      <MachineChoice />
      <Tasks machine={machine} tasks={tasks} empty="Nothing has happened since you last looked." />
    </Frame>
  );
}
