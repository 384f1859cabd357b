// Tokens and cost, by day and by session.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Usage as Row } from "ws/types.js";

import { cost, tokens } from "../format.js";
import { useLoaded } from "../link/hooks.js";
import { collect } from "../link/machines.js";
import { Problem } from "../parts/dialog.js";
import { Empty, Select } from "../parts/widgets.js";
import { address } from "../route.js";
import { Frame, MachineChoice, type OnMachine } from "./frame.js";

const TOP_SESSIONS = 10;

interface Measure {
  of: (row: Row) => number | null;
  format: (value: number) => string;
}

const TOKENS: Measure = {
  of: (row) => (row.input_tokens === null ? null : row.input_tokens + (row.output_tokens ?? 0)),
  format: tokens,
};
const COST: Measure = { of: (row) => row.cost_usd, format: cost };

function totals(rows: Row[], key: (row: Row) => string, measure: Measure): Map<string, number> {
  const sums = new Map<string, number>();
  for (const row of rows) sums.set(key(row), (sums.get(key(row)) ?? 0) + (measure.of(row) ?? 0));
  return sums;
}

/** The last `count` days as `2030-01-31`. They end today, or later where the server's zone is ahead. */
function lastDays(count: number, rows: Row[]): string[] {
  const today = new Date().toLocaleDateString("sv");
  const last = Date.parse(rows.reduce((latest, row) => (row.day > latest ? row.day : latest), today));
  return Array.from({ length: count }, (_, index) =>
    new Date(last - (count - 1 - index) * 86_400_000).toISOString().slice(0, 10),
  );
}

function dayName(day: string): string {
  return new Date(day).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
}

function Charts({
  machine,
  rows,
  span,
  measure,
}: OnMachine & { rows: Row[]; span: number; measure: Measure }): JSX.Element {
  const days = lastDays(span, rows);
  const within = rows.filter((row) => days.includes(row.day));
  if (within.length === 0) return <Empty>Nothing was used in these days.</Empty>;
  const byDay = totals(within, (row) => row.day, measure);
  const bySession = [...totals(within, (row) => row.session, measure)]
    .sort(([, one], [, other]) => other - one)
    .slice(0, TOP_SESSIONS);
  const highest = Math.max(...byDay.values());
  const share = (value: number, most: number) => ({ "--share": `${most === 0 ? 0 : (100 * value) / most}%` });
  return (
    <>
      <section class="card stack">
        <h2 class="total">{measure.format([...byDay.values()].reduce((sum, value) => sum + value))}</h2>
        {within.some((row) => measure.of(row) === null) && (
          <p class="small muted">Some of it is unknown, and is left out.</p>
        )}
        <p class="small muted">At most {measure.format(highest)} in a day</p>
        <ol class="bars" aria-label="By day">
          {days.map((day) => {
            const words = `${dayName(day)}: ${measure.format(byDay.get(day) ?? 0)}`;
            return (
              <li title={words} style={share(byDay.get(day) ?? 0, highest)}>
                <span class="unseen">{words}</span>
              </li>
            );
          })}
        </ol>
        <p class="line-of small muted" aria-hidden="true">
          <span class="grow">{dayName(days[0] ?? "")}</span>
          {dayName(days.at(-1) ?? "")}
        </p>
      </section>
      <h2>By session</h2>
      <ol class="shares stack">
        {bySession.map(([id, value]) => (
          <li style={share(value, bySession[0]?.[1] ?? 0)}>
            <span class="line-of">
              <a class="clipped grow" href={machine.addressOf(id)}>
                {machine.sessions.value.get(id)?.name ?? id}
              </a>
              <span class="figures">{measure.format(value)}</span>
            </span>
          </li>
        ))}
      </ol>
    </>
  );
}

export function Usage({ machine }: OnMachine): JSX.Element {
  const rows = useLoaded(machine, () => collect(machine.api.usage.listAll({ limit: 1000 })));
  const [span, setSpan] = useState("30");
  const [chosen, choose] = useState<string | null>(null);
  const measure = chosen ?? (rows.value?.some((row) => Boolean(row.cost_usd)) ? "Cost" : "Tokens");
  return (
    <Frame title="Usage" back={address("more")}>
      <div class="fields">
        <MachineChoice />
        <Select label="Show" value={measure} choices={["Cost", "Tokens"]} onChange={choose} />
        <Select
          label="Over"
          value={span}
          choices={["7", "30", "90"].map((value) => ({ value, label: `${value} days` }))}
          onChange={setSpan}
        />
      </div>
      <Problem text={rows.error} />
      {rows.value && (
        <Charts machine={machine} rows={rows.value} span={Number(span)} measure={measure === "Cost" ? COST : TOKENS} />
      )}
    </Frame>
  );
}
