// Small parts that many screens have.

import type { ComponentChildren, JSX } from "preact";

import { webAddress } from "../format.js";
import type { Loaded } from "../link/hooks.js";
import { Problem } from "./dialog.js";

export type Tone = "working" | "attention" | "success" | "failure" | "quiet";

const TONES: Partial<Record<string, Tone>> = {
  working: "working",
  running: "working",
  waiting: "attention",
  done: "success",
  failed: "failure",
  lost: "failure",
};

export function toneOf(state: string): Tone {
  return TONES[state] ?? "quiet";
}

/** A state as a shape and a colour, and as a word for a screen reader. */
export function Mark({ state, tone = toneOf(state) }: { state: string; tone?: Tone }): JSX.Element {
  return <span class={`mark ${tone}`} role="img" aria-label={state.replace("_", " ")} />;
}

export function DiffSize({ added, removed }: { added: number; removed: number }): JSX.Element {
  return (
    <span class="diff-size">
      <span class="success">+{added}</span> <span class="failure">−{removed}</span>
    </span>
  );
}

/** Any address that is not a web page's stays text. */
export function WebLink({ to, children }: { to: string | null | undefined; children: ComponentChildren }): JSX.Element {
  const href = webAddress(to);
  if (href === undefined) return <>{children}</>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

export function Field({ label, children }: { label: string; children: ComponentChildren }): JSX.Element {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

export interface Choice {
  value: string;
  label: string;
}

interface SelectProps {
  label: string;
  value: string;
  choices: (string | Choice)[];
  disabled?: boolean;
  onChange: (value: string) => void;
}

export function Select({ label, value, choices, disabled, onChange }: SelectProps): JSX.Element {
  const all = choices.map((choice) => (typeof choice === "string" ? { value: choice, label: choice } : choice));
  if (all.every((choice) => choice.value !== value)) all.unshift({ value, label: value });
  return (
    <Field label={label}>
      <select value={value} disabled={disabled} onChange={(event) => onChange(event.currentTarget.value)}>
        {all.map((choice) => (
          <option key={choice.value} value={choice.value}>
            {choice.label}
          </option>
        ))}
      </select>
    </Field>
  );
}

export function Check(props: { label: string; checked: boolean; onChange: (checked: boolean) => void }): JSX.Element {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={props.checked}
        onChange={(event) => props.onChange(event.currentTarget.checked)}
      />
      {props.label}
    </label>
  );
}

export function Empty({ children }: { children: ComponentChildren }): JSX.Element {
  return <p class="empty">{children}</p>;
}

interface ListProps<Item> {
  of: Loaded<Item[]>;
  /** What to say when there is nothing. */
  empty: string;
  row: (item: Item) => ComponentChildren;
}

/** A list that the server gives, with its waiting and its error. */
export function List<Item>({ of, empty, row }: ListProps<Item>): JSX.Element {
  if (of.error !== undefined) return <Problem text={of.error} />;
  if (of.value === undefined) return <Empty>Loading…</Empty>;
  if (of.value.length === 0) return <Empty>{empty}</Empty>;
  return <ul class="rows">{of.value.map(row)}</ul>;
}

export function Facts({ rows }: { rows: [string, ComponentChildren][] }): JSX.Element {
  const known = rows.filter(([, value]) => value !== null && value !== "" && value !== undefined);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Joins the parts that are there with dots. */
export function dotted(...parts: (string | null | undefined | false)[]): string {
  return parts.filter(Boolean).join(" · ");
}
