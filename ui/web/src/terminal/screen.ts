// A terminal's screen in the DOM. Changes are gathered, and drawn once for each of the browser's frames.

import type { ScreenRow, TerminalChanged } from "ws/types.js";

import { drawRow } from "./row.js";

export class Screen {
  /** While this is set, the rows stay as they are, so that they still follow the scrollback above them. */
  #isFrozen = false;
  readonly #undrawn = new Map<number, ScreenRow>();
  readonly #isBlank: boolean[] = [];
  #latest: TerminalChanged | undefined;
  #isDrawDue = false;

  /** `frame` gets the size and the cursor's place as properties for the stylesheet. */
  constructor(
    private readonly frame: HTMLElement,
    private readonly rows: HTMLElement,
  ) {}

  take(change: TerminalChanged): void {
    this.#latest = change;
    for (const row of change.changed_rows) this.#undrawn.set(row.row, row);
    if (!this.#isDrawDue) requestAnimationFrame(() => this.#draw());
    this.#isDrawDue = true;
  }

  freeze(isFrozen: boolean): void {
    this.#isFrozen = isFrozen;
    this.#draw();
  }

  #draw(): void {
    this.#isDrawDue = false;
    if (this.#isFrozen || this.#latest === undefined) return;
    const { cols, rows, cursor, is_closed } = this.#latest;
    while (this.rows.childElementCount < rows) this.rows.append(document.createElement("div"));
    while (this.rows.childElementCount > rows) this.rows.lastElementChild?.remove();
    const elements = [...this.rows.children] as HTMLElement[];
    for (const [number, row] of this.#undrawn) {
      const element = elements[number];
      if (element) drawRow(element, row);
      this.#isBlank[number] = row.styled.trim() === "";
    }
    this.#undrawn.clear();

    // Empty rows at the end would push the prompt out of a small window.
    const lastUsed = Math.max(this.#isBlank.slice(0, rows).lastIndexOf(false), is_closed ? 0 : (cursor?.row ?? 0));
    for (const [number, element] of elements.entries()) element.hidden = number > lastUsed;
    this.frame.style.setProperty("--cols", String(cols));
    this.frame.style.setProperty("--cursor-row", String(cursor?.row ?? 0));
    this.frame.style.setProperty("--cursor-col", String(cursor?.col ?? 0));
    this.frame.toggleAttribute("data-cursor", cursor !== null && !is_closed);
  }
}
