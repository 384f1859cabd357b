// The providers of models, and the MCP servers.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { ProviderPreset } from "ws/types.js";

import { count } from "../format.js";
import { useActing, useLoaded } from "../link/hooks.js";
import { collect } from "../link/machines.js";
import { FormDialog, Problem, useDialog } from "../parts/dialog.js";
import { toast } from "../parts/toast.js";
import { Field, List, Select, dotted } from "../parts/widgets.js";
import { address } from "../route.js";
import { Frame, MachineChoice, type OnMachine } from "./frame.js";
import { useProject } from "./target.js";

interface AddProps extends OnMachine {
  presets: ProviderPreset[];
  onAdded: () => void;
  onClose: () => void;
}

function AddProvider({ machine, presets, onAdded, onClose }: AddProps): JSX.Element {
  const [name, setName] = useState(presets[0]?.name ?? "");
  const preset = presets.find((candidate) => candidate.name === name);
  const add = async (field: (name: string) => string) => {
    if (preset === undefined) return;
    const models = await machine.api.provider.add({
      name,
      api: preset.api,
      base_url: field("address"),
      key: field("key") || null,
    });
    toast(`${name} has ${count(models.items.length, "model")}.`);
    onAdded();
  };
  return (
    <FormDialog title="Add a provider" verb="Check and add" onClose={onClose} onSubmit={add}>
      <Select
        label="Provider"
        value={name}
        choices={presets.map((it) => ({ value: it.name, label: `${it.name}: ${it.description}` }))}
        onChange={setName}
      />
      <Field label="Address">
        <input key={name} name="address" type="url" required defaultValue={preset?.base_url} />
      </Field>
      <Field label="Key">
        <input name="key" type="password" autocomplete="off" required={preset?.setup === "key"} />
      </Field>
      <p class="small muted">To sign in with a ChatGPT plan, use /provider in a terminal on that machine.</p>
    </FormDialog>
  );
}

function Models({ machine, cwd }: OnMachine & { cwd: string | undefined }): JSX.Element {
  const { api } = machine;
  const models = useLoaded(machine, () => api.model.list({ limit: 1000 }));
  const defaults = useLoaded(machine, async () => (cwd === undefined ? null : api.session.getDefaults({ cwd })), [cwd]);
  const [dialog, openDialog] = useDialog();
  const { isBusy, act } = useActing();
  const names = models.value?.items.map((model) => model.name) ?? [];
  const providerOf = (model: string) => model.split("/", 1)[0] ?? "";
  const providers = { ...models, value: models.value && [...new Set(names.map(providerOf))] };
  const add = async () => {
    const presets = (await collect(api.provider.listAll())).filter(
      ({ setup }) => setup === "key" || setup === "address",
    );
    openDialog((close) => <AddProvider machine={machine} presets={presets} onAdded={models.reload} onClose={close} />);
  };
  const row = (provider: string) => (
    <li key={provider}>
      <span class="grow strong">{provider}</span>
      <span class="small muted">{count(names.filter((name) => providerOf(name) === provider).length, "model")}</span>
    </li>
  );
  return (
    <section class="stack">
      <h2>Providers</h2>
      <List of={providers} empty="No provider lists any model." row={row} />
      <Problem text={models.value?.warnings?.join("\n")} />
      <Select
        label="Model for new sessions"
        value={defaults.value?.settings.model ?? ""}
        choices={names}
        disabled={!machine.may("admin")}
        onChange={(model) => act(() => api.model.choose({ model }).then(defaults.reload))}
      />
      {machine.may("admin") ? (
        <div class="buttons">
          <button disabled={isBusy} onClick={() => act(add)}>
            Add a provider
          </button>
        </div>
      ) : (
        <p class="small muted">Changing these needs a device with the admin scope.</p>
      )}
      {dialog}
    </section>
  );
}

export function Providers({ machine }: OnMachine): JSX.Element {
  const { value: cwd, fields } = useProject(machine);
  const servers = useLoaded(
    machine,
    async () => (cwd === undefined ? [] : collect(machine.api.mcpServer.listAll({ cwd }))),
    [cwd],
  );
  return (
    <Frame title="Providers and MCP" back={address("more")}>
      <div class="fields">
        <MachineChoice />
        {fields}
      </div>
      <Models machine={machine} cwd={cwd} />
      <section class="stack">
        <h2>MCP servers</h2>
        <List
          of={servers}
          empty="This project has none. They are defined in mcp.json."
          row={(server) => (
            <li key={server.name}>
              <div class="grow">
                <p class="strong">{server.name}</p>
                <p class="small muted verbatim">
                  {dotted(server.description, server.state, server.tools > 0 && count(server.tools, "tool"))}
                </p>
              </div>
            </li>
          )}
        />
      </section>
    </Frame>
  );
}
