// Markdown from a model. Only its tokens are used, so raw HTML stays text, and no image is fetched.

import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";

import { Code } from "./code.js";
import { WebLink } from "./widgets.js";

/** Some texts cost a parser far more than their length. */
const MAX_PARSED_LENGTH = 200_000;
const MAX_DEPTH = 24;
const ENTITIES: Partial<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };

function renderAll(tokens: Token[], depth: number): ComponentChildren {
  return tokens.map((token) => (depth > MAX_DEPTH ? token.raw : render(token as MarkedToken, depth + 1)));
}

function table(token: Tokens.Table, depth: number): JSX.Element {
  return (
    <div class="wide" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {token.header.map((cell) => (
              <th class={cell.align ?? undefined}>{renderAll(cell.tokens, depth)}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {token.rows.map((row) => (
            <tr>
              {row.map((cell) => (
                <td class={cell.align ?? undefined}>{renderAll(cell.tokens, depth)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function render(token: MarkedToken, depth: number): ComponentChildren {
  const inner = "tokens" in token && token.tokens ? renderAll(token.tokens, depth) : null;
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{inner}</p>;
    case "heading":
      // A reply's headings are no part of the page's own outline.
      return <p class={token.depth <= 2 ? "heading large" : "heading"}>{inner}</p>;
    case "blockquote":
      return <blockquote>{inner}</blockquote>;
    case "list": {
      const items = token.items.map((item) => <li>{renderAll(item.tokens, depth)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token, depth);
    case "code":
      return (
        <pre class="block code" tabIndex={0}>
          <Code text={token.text} language={token.lang?.split(/\W/, 1)[0] ?? ""} />
        </pre>
      );
    case "codespan":
      return <code>{token.text}</code>;
    case "strong":
      return <strong>{inner}</strong>;
    case "em":
      return <em>{inner}</em>;
    case "del":
      return <del>{inner}</del>;
    case "link":
      return <WebLink to={token.href}>{inner}</WebLink>;
    case "image":
      return <WebLink to={token.href}>[image: {token.text || token.href}]</WebLink>;
    case "br":
      return <br />;
    case "hr":
      return <hr />;
    case "escape":
      return token.text;
    case "text":
      return inner ?? token.text.replace(/&(#?\w+);/g, (whole, name: string) => ENTITIES[name] ?? whole);
    case "html":
      return token.block ? <p class="verbatim">{token.raw}</p> : token.raw;
    default:
      return token.raw;
  }
}

function parse(text: string): Token[] | null {
  try {
    return text.length > MAX_PARSED_LENGTH ? null : Lexer.lex(text, { gfm: true });
  } catch {
    // It is nested too deeply.
    return null;
  }
}

/** While a reply streams, only its last block is drawn again. */
function Block({ token }: { token: Token }): JSX.Element {
  return useMemo(() => <>{render(token as MarkedToken, 0)}</>, [token.raw]);
}

export function Markdown({ text }: { text: string }): JSX.Element {
  const tokens = useMemo(() => parse(text), [text]);
  return (
    <div class="markdown">{tokens?.map((token) => <Block token={token} />) ?? <p class="verbatim">{text}</p>}</div>
  );
}
