// Workflows: running one, finding its runs, and editing its file.

import type { JSX } from "preact";
import type { Workflow } from "ws/types.js";

import { moment } from "../format.js";
import { useActing, useLoaded, useSettled } from "../link/hooks.js";
import { collect } from "../link/machines.js";
import { FormDialog, Problem, useDialog } from "../parts/dialog.js";
import { toast } from "../parts/toast.js";
import { Empty, Field, List, Mark, dotted } from "../parts/widgets.js";
import { address, go } from "../route.js";
import { useStored } from "../storage.js";
import { Frame, MachineChoice, type OnMachine } from "./frame.js";
import { useProject } from "./target.js";

const FIRST_TEXT = "description: What it is for\nsteps:\n  - id: work\n    prompt: What the agent should do\n";

interface InProject extends OnMachine {
  cwd: string;
}

/** Changes that are not saved yet, with the version of the file that they began from. */
interface Unsaved {
  text: string;
  sha256: string | null;
}

function Editor({ machine, cwd, name }: InProject & { name: string }): JSX.Element {
  const { api } = machine;
  const [unsaved, setUnsaved] = useStored<Unsaved | null>(`workflow:${machine.name}:${cwd}:${name}`, null);
  const { isBusy, act } = useActing();
  const file = useLoaded(machine, async () => {
    const exists = (await collect(api.workflow.listAll({ cwd }))).some((workflow) => workflow.name === name);
    return exists ? api.workflow.get({ cwd, name }) : { text: FIRST_TEXT, path: null, sha256: null };
  });
  const text = unsaved?.text ?? file.value?.text;
  const settled = useSettled(text);
  const check = useLoaded(
    machine,
    async () => (settled === undefined ? null : (await api.workflow.check({ cwd, text: settled })).error),
    [settled],
  );
  if (file.value === undefined || text === undefined)
    return file.error === undefined ? <Empty>Loading…</Empty> : <Problem text={file.error} />;

  const { path } = file.value;
  const sha256 = unsaved ? unsaved.sha256 : path === null ? null : file.value.sha256;
  const save = async () => {
    await api.workflow.save({ cwd, name, text, sha256 });
    setUnsaved(null);
    file.reload();
    toast("Saved.");
  };
  return (
    <>
      <Field label={path ?? "It will be saved in the project's .agents/workflows"}>
        <textarea
          class="mono editor"
          rows={20}
          wrap="off"
          spellcheck={false}
          autocapitalize="off"
          readOnly={!machine.may("admin")}
          value={text}
          onInput={(event) => setUnsaved({ text: event.currentTarget.value, sha256 })}
        />
      </Field>
      <Problem text={check.value ?? check.error} />
      {machine.may("admin") ? (
        <div class="buttons">
          <button class="primary" disabled={isBusy || Boolean(check.value)} onClick={() => act(save)}>
            Save
          </button>
          {unsaved && <button onClick={() => setUnsaved(null)}>Drop my changes</button>}
        </div>
      ) : (
        <p class="small muted">Editing needs a device with the admin scope.</p>
      )}
    </>
  );
}

function Listing({ machine, cwd }: InProject): JSX.Element {
  const workflows = useLoaded(machine, () => collect(machine.api.workflow.listAll({ cwd })), [cwd]);
  const [dialog, openDialog] = useDialog();
  const mayRun = machine.may("admin");
  const run = ({ name, description, inputs }: Workflow) => {
    const start = async (field: (name: string) => string) => {
      const values = Object.fromEntries(inputs.map((input) => [input, field(input)]));
      go(machine.addressOf((await machine.api.workflow.run({ session: { cwd }, name, inputs: values })).session));
    };
    openDialog((close) => (
      <FormDialog title={`Run ${name}`} verb="Run" onClose={close} onSubmit={start}>
        <p class="muted">{description}</p>
        {inputs.map((input) => (
          <Field label={input}>
            <textarea name={input} rows={2} required />
          </Field>
        ))}
      </FormDialog>
    ));
  };
  const row = (workflow: Workflow) => (
    <li key={workflow.name}>
      <div class="grow">
        <p class="strong">{workflow.name}</p>
        <p class="small muted">{workflow.description}</p>
      </div>
      <a class="button" href={address("workflows", workflow.name)} aria-label={`Open ${workflow.name}`}>
        Open
      </a>
      {mayRun && (
        <button aria-label={`Run ${workflow.name}`} onClick={() => run(workflow)}>
          Run
        </button>
      )}
    </li>
  );
  const runs = [...machine.sessions.value.values()].filter((session) => session.is_workflow).reverse();
  return (
    <>
      <List of={workflows} empty="This project has no workflow." row={row} />
      {!mayRun && (
        <p class="small muted">
          A workflow can choose its own permissions, so running one needs a device with the admin scope.
        </p>
      )}
      {runs.length > 0 && <h2>Runs</h2>}
      <ul class="rows">
        {runs.map((session) => (
          <li key={session.id}>
            <Mark state={session.state} />
            <a class="grow" href={machine.addressOf(session.id)}>
              {session.name}
            </a>
            <span class="small muted">{dotted(session.state, moment(session.updated_at))}</span>
          </li>
        ))}
      </ul>
      {dialog}
    </>
  );
}

export function Workflows({ machine, name }: OnMachine & { name: string | undefined }): JSX.Element {
  const { value: cwd, fields } = useProject(machine);
  const [dialog, openDialog] = useDialog();
  if (name !== undefined) {
    return (
      <Frame title={name} back={address("workflows")}>
        {cwd === undefined ? fields : <Editor key={cwd + name} machine={machine} cwd={cwd} name={name} />}
      </Frame>
    );
  }
  const begin = (field: (name: string) => string) => {
    go(address("workflows", field("name").toLowerCase()));
    return Promise.resolve();
  };
  const add = () =>
    openDialog((close) => (
      <FormDialog title="New workflow" verb="Write it" onClose={close} onSubmit={begin}>
        <Field label="Name">
          <input name="name" required autofocus pattern="[\w\-]+" title="Letters, digits, - and _" />
        </Field>
      </FormDialog>
    ));
  return (
    <Frame
      title="Workflows"
      back={address("more")}
      actions={machine.may("admin") && <button onClick={add}>New workflow</button>}
    >
      <div class="fields">
        <MachineChoice />
        {fields}
      </div>
      {cwd !== undefined && <Listing machine={machine} cwd={cwd} />}
      {dialog}
    </Frame>
  );
}
