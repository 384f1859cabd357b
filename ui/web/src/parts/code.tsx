// Code in colour. It is plain until the highlighter has been fetched.

import { signal } from "@preact/signals";
import type { RootContent } from "hast";
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";

import type { highlight } from "../highlight.js";

const MAX_COLOURED_LENGTH = 20_000;
const HIGHLIGHTER = "/highlight.js";
const highlighter = signal<typeof highlight | null>(null);
let isAskedFor = false;

function fetchHighlighter(): void {
  if (isAskedFor) return;
  isAskedFor = true;
  import(HIGHLIGHTER).then(
    (module: { highlight: typeof highlight }) => (highlighter.value = module.highlight),
    () => (isAskedFor = false),
  );
}

function spans(nodes: RootContent[]): ComponentChildren {
  return nodes.map((node) => {
    if (node.type === "text") return node.value;
    if (node.type !== "element") return null;
    return <span class={node.properties.className?.join(" ")}>{spans(node.children)}</span>;
  });
}

/** `language` is a name or a file's ending. */
export function Code({ text, language }: { text: string; language: string }): JSX.Element {
  const colour = highlighter.value;
  const content = useMemo(() => {
    if (language === "" || text.length > MAX_COLOURED_LENGTH) return text;
    fetchHighlighter();
    const nodes = colour?.(language, text);
    return nodes ? spans(nodes) : text;
  }, [text, language, colour]);
  return <>{content}</>;
}

export function languageOf(path: string): string {
  return /\.(\w+)$/.exec(path)?.[1] ?? "";
}
