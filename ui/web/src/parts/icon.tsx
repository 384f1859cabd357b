import type { JSX } from "preact";

/** Lines on a square of 20. */
const PATHS = {
  away: "M16 12.5A6.5 6.5 0 0 1 7.5 4a6.5 6.5 0 1 0 8.5 8.5z",
  back: "M12.5 4l-6 6 6 6",
  close: "M5 5l10 10M15 5L5 15",
  down: "M10 4v12M5 11l5 5 5-5",
  more: "M4.5 10h.01M10 10h.01M15.5 10h.01",
  plus: "M10 4v12M4 10h12",
  providers: "M7 3v4M13 3v4M5 7h10v3a5 5 0 0 1-10 0zM10 15v3",
  queue: "M3 5h14M3 10h14M3 15h8",
  schedules: "M10 17a7 7 0 1 0 0-14 7 7 0 0 0 0 14zM10 6v4l3 2",
  send: "M10 16V4M5 9l5-5 5 5",
  sessions: "M4 6l4 4-4 4M11 14h5",
  settings: "M3 6h8M15 6h2M3 14h2M9 14h8M13 4v4M7 12v4",
  stop: "M6 6h8v8H6z",
  usage: "M5 16v-5M10 16V4M15 16V8",
  workflows: "M3 3h5v5H3zM12 12h5v5h-5zM8 5.5h6.5V12",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class={`glyph ${name}`} viewBox="0 0 20 20" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
