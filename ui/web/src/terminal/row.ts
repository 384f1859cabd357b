// One row of a terminal as DOM nodes. The keeper has done the emulating, so a row has only colours and links.

import { webAddress } from "../format.js";

export interface Row {
  styled: string;
  /** A digit for each code point, with its cells. Without it, each takes one. */
  widths?: string | null;
}

interface Pen {
  foreground?: string;
  background?: string;
  classes: Set<string>;
}

// eslint-disable-next-line no-control-regex -- these are the only two sequences that a row can have
const SEQUENCE = /\x1b\[([\d;:]*)m|\x1b\]8;[^;]*;(.*?)(?:\x1b\\|\x07)/g;
const ATTRIBUTES: Partial<Record<number, string>> = {
  1: "bold",
  2: "dim",
  3: "italic",
  4: "underline",
  7: "inverse",
  8: "concealed",
  9: "struck",
};

function indexed(index: number): string {
  if (index < 16) return `var(--ansi-${index})`;
  if (index >= 232) return `rgb(${`${8 + (index - 232) * 10} `.repeat(3)})`;
  const level = (place: number) => {
    const step = Math.floor((index - 16) / place) % 6;
    return step === 0 ? 0 : 55 + step * 40;
  };
  return `rgb(${level(36)} ${level(6)} ${level(1)})`;
}

/** Each sequence starts with a reset, and so says all there is to a pen. */
function penOf(parameters: string): Pen {
  const pen: Pen = { classes: new Set() };
  const codes = parameters.split(";").map((code) => parseInt(code, 10));
  const next = () => codes.shift() ?? 0;
  const extended = () => (next() === 5 ? indexed(next()) : `rgb(${next()} ${next()} ${next()})`);
  while (codes.length > 0) {
    const code = next();
    const attribute = ATTRIBUTES[code];
    if (attribute !== undefined) pen.classes.add(attribute);
    else if (code === 38) pen.foreground = extended();
    else if (code === 48) pen.background = extended();
    else if (code >= 30 && code < 38) pen.foreground = indexed(code - 30);
    else if (code >= 40 && code < 48) pen.background = indexed(code - 40);
    else if (code >= 90 && code < 98) pen.foreground = indexed(code - 82);
    else if (code >= 100 && code < 108) pen.background = indexed(code - 92);
  }
  return pen;
}

function elementFor(pen: Pen, link: string | undefined): HTMLElement {
  const element = document.createElement(link === undefined ? "span" : "a");
  if (link !== undefined)
    Object.assign(element, { href: link, title: link, target: "_blank", rel: "noopener noreferrer" });
  element.classList.add(...pen.classes);
  const isInverse = pen.classes.has("inverse");
  element.style.color = isInverse ? (pen.background ?? "var(--background)") : (pen.foreground ?? "");
  element.style.background = isInverse ? (pen.foreground ?? "var(--text)") : (pen.background ?? "");
  return element;
}

/** Fonts disagree with terminals on anything but ASCII, so each such character gets a box of its cells. */
function appendText(parent: HTMLElement, text: string, takeWidth: () => number): void {
  let plain = "";
  let box: HTMLElement | undefined;
  for (const character of text) {
    const width = takeWidth();
    if (width === 0 && box && plain === "") {
      box.append(character);
    } else if (character <= "~" || width === 0) {
      plain += character;
    } else {
      box = document.createElement("span");
      box.className = width === 2 ? "cell double" : "cell";
      box.append(character);
      parent.append(plain, box);
      plain = "";
    }
  }
  parent.append(plain);
}

export function drawRow(element: HTMLElement, { styled, widths }: Row): void {
  const runs: HTMLElement[] = [];
  let pen = penOf("0");
  let link: string | undefined;
  let position = 0;
  let done = 0;
  const addUpTo = (end: number) => {
    if (end === done) return;
    const run = elementFor(pen, link);
    appendText(run, styled.slice(done, end), () => Number(widths?.[position++] ?? 1));
    runs.push(run);
  };
  for (const found of styled.matchAll(SEQUENCE)) {
    addUpTo(found.index);
    done = found.index + found[0].length;
    if (found[1] === undefined) link = webAddress(found[2]);
    else pen = penOf(found[1]);
  }
  addUpTo(styled.length);
  element.replaceChildren(...runs);
}
