// One file of a review, whose lines can be commented on.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { ChangedFile, DiffLine } from "ws/types.js";

import { LineText, SIGNS } from "../parts/diff.js";
import { DiffSize } from "../parts/widgets.js";

/** A longer file starts folded, since each line costs the browser something. */
const LONG_FILE_LINES = 600;

export interface Comment {
  path: string;
  number: number;
  /** The line as a patch has it, by which the comment finds its place again. */
  line: string;
  text: string;
}

export function isOn(comment: Comment, path: string, line: DiffLine): boolean {
  return comment.path === path && comment.number === line.number && comment.line === SIGNS[line.kind] + line.text;
}

interface Props {
  file: ChangedFile;
  comments: Comment[];
  mayComment: boolean;
  onChange: (comments: Comment[]) => void;
}

export function ReviewFile({ file, comments, mayComment, onChange }: Props): JSX.Element {
  const [isOpen, setOpen] = useState(file.lines.length <= LONG_FILE_LINES);
  const [justAdded, setJustAdded] = useState<DiffLine | null>(null);
  const { path } = file;

  const row = (line: DiffLine) => {
    const { number } = line;
    const comment = comments.find((candidate) => isOn(candidate, path, line));
    const place = `${path}:${number ?? ""}${line.kind === "removed" ? ", removed" : ""}`;
    const add = () => {
      if (number !== null && !comment)
        onChange([...comments, { path, number, line: SIGNS[line.kind] + line.text, text: "" }]);
      setJustAdded(line);
    };
    const edit = (text: string) => onChange(comments.map((other) => (other === comment ? { ...other, text } : other)));
    const focusIfNew = (field: HTMLElement | null) => {
      if (field === null || justAdded !== line) return;
      field.focus();
      setJustAdded(null);
    };
    return (
      <>
        <div class={`line ${line.kind}`}>
          {number !== null && mayComment ? (
            <button class="number" aria-label={`Comment on ${place}`} onClick={add}>
              {number}
            </button>
          ) : (
            <span class="number">{number}</span>
          )}
          <LineText line={line} path={path} />
        </div>
        {comment && (
          <div class="comment">
            <textarea
              ref={focusIfNew}
              rows={2}
              aria-label={`Your comment on ${place}`}
              placeholder="A comment for the agent"
              value={comment.text}
              onInput={(event) => edit(event.currentTarget.value)}
            />
            <button class="quiet" onClick={() => onChange(comments.filter((other) => other !== comment))}>
              Remove
            </button>
          </div>
        )}
      </>
    );
  };
  return (
    <details class="file" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span class="mono grow">{file.old_path === null ? path : `${file.old_path} → ${path}`}</span>
        <DiffSize added={file.added} removed={file.removed} />
      </summary>
      {isOpen && <div class="diff">{file.lines.map(row)}</div>}
    </details>
  );
}
