// The lines of a diff.

import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Diff, DiffLine, LineKind } from "ws/types.js";

import { visible } from "../format.js";
import { Code, languageOf } from "./code.js";

export const SIGNS: Record<LineKind, string> = { added: "+", removed: "-", context: " ", hunk: "", note: "" };

/** The server counts in bytes of UTF-8. */
function withChangedWords({ text, changed_words: ranges = [] }: DiffLine): ComponentChildren {
  const bytes = new TextEncoder().encode(text);
  const part = (start: number, end?: number) => visible(new TextDecoder().decode(bytes.subarray(start, end)));
  const parts: ComponentChildren[] = [];
  let done = 0;
  for (const { start, end } of ranges) {
    parts.push(part(done, start), <mark>{part(start, end)}</mark>);
    done = end;
  }
  return [...parts, part(done)];
}

function lineText(line: DiffLine, path: string): JSX.Element {
  const isCode = line.kind !== "hunk" && line.kind !== "note";
  return (
    <>
      <span class="sign">{SIGNS[line.kind]}</span>
      <span class="text">
        {line.changed_words?.length ? (
          withChangedWords(line)
        ) : (
          <Code text={visible(line.text.replace(/\r$/, ""))} language={isCode ? languageOf(path) : ""} />
        )}
      </span>
    </>
  );
}

/** A review is drawn again for each key of a comment, and its lines need not be. */
export function LineText({ line, path }: { line: DiffLine; path: string }): JSX.Element {
  return useMemo(() => lineText(line, path), [line, path]);
}

function lineOf(text: string): DiffLine {
  if (text.startsWith("@@")) return { kind: "hunk", number: null, text };
  if (text.startsWith("+")) return { kind: "added", number: null, text: text.slice(1) };
  if (text.startsWith("-")) return { kind: "removed", number: null, text: text.slice(1) };
  return { kind: "context", number: null, text: text.replace(/^ /, "") };
}

/** The change that a call made or asks to make. Lines wrap, so none has a part out of sight. */
export function Hunks({ diff }: { diff: Diff }): JSX.Element {
  const lines = diff.hunks.replace(/\n$/, "").split("\n").map(lineOf);
  return (
    <div class="diff">
      {lines.slice(lines[0]?.kind === "hunk" ? 1 : 0).map((line) => (
        <div class={`line ${line.kind}`}>
          <LineText line={line} path={diff.path} />
        </div>
      ))}
    </div>
  );
}
