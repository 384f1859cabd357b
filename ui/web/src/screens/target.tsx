// Choosing where and with what a new session works.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { NewSession } from "ws/types.js";

import { lastName } from "../format.js";
import { useLoaded } from "../link/hooks.js";
import { type Machine, collect } from "../link/machines.js";
import { Problem } from "../parts/dialog.js";
import { Check, Select } from "../parts/widgets.js";
import { useStored } from "../storage.js";

const DEFAULT = { value: "", label: "Default" };

export interface Chosen<T> {
  /** It is undefined until there is a project. */
  value: T | undefined;
  fields: JSX.Element;
}

/** One of the projects that ws knows, by default the one that was last chosen. */
export function useProject(machine: Machine): Chosen<string> {
  const [chosen, choose] = useStored(`project:${machine.name}`, "");
  const projects = useLoaded(machine, () => collect(machine.api.project.listAll()));
  const folders = projects.value?.map((project) => project.folder) ?? [];
  const value = folders.includes(chosen) ? chosen : folders[0];
  const isShared = (folder: string) =>
    folders.some((other) => other !== folder && lastName(other) === lastName(folder));
  const choices = folders.map((folder) => ({ value: folder, label: isShared(folder) ? folder : lastName(folder) }));
  if (value !== undefined)
    return { value, fields: <Select label="Project" value={value} choices={choices} onChange={choose} /> };
  const hint = projects.value && <p class="muted">ws knows no project yet. Start a session in one, in a terminal.</p>;
  return { value, fields: hint ?? <Problem text={projects.error} /> };
}

export function useNewSession(machine: Machine): Chosen<NewSession> {
  const { api } = machine;
  const project = useProject(machine);
  const cwd = project.value;
  const [agent, setAgent] = useState("");
  const [model, setModel] = useState("");
  const [worktree, setWorktree] = useState(false);
  const agents = useLoaded(machine, async () => (cwd === undefined ? [] : collect(api.agent.listAll({ cwd }))), [cwd]);
  const models = useLoaded(machine, () => collect(api.model.listAll()));
  const usable = agents.value?.filter(({ problem }) => problem === null) ?? [];
  // An outside agent offers its models only once it runs.
  const isOutside = usable.find(({ name }) => name === agent)?.kind === "outside";
  const fields = (
    <>
      <div class="fields">
        {project.fields}
        <Select
          label="Agent"
          value={agent}
          choices={[DEFAULT, ...usable.map(({ name }) => name)]}
          onChange={setAgent}
        />
        <Select
          label="Model"
          value={isOutside ? "" : model}
          choices={[DEFAULT, ...(models.value?.map(({ name }) => name) ?? [])]}
          disabled={isOutside}
          onChange={setModel}
        />
      </div>
      <Check label="In a worktree of its own" checked={worktree} onChange={setWorktree} />
    </>
  );
  const value = { cwd, agent: agent || null, model: (!isOutside && model) || null, worktree };
  return { value: cwd === undefined ? undefined : value, fields };
}
