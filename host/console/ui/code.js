// Shows JSON, programs, commands, diffs and logs.

import { indent } from "../json.js";
import { h } from "./dom.js";
import { iconButton, toast } from "./parts.js";

const STRING = String.raw`"[^"\\\n]*(?:\\.[^"\\\n]*)*"`;
const NUMBER = String.raw`(?<number>-?\b\d[\d_]*(?:\.\d+)?(?:[eE][+-]?\d+)?|\b(?:true|false|null)\b)`;

/** The name of each group is the class of what it matches. */
const GRAMMARS = {
  json: [`(?<name>${STRING}(?=\\s*:))`, `(?<string>${STRING})`, NUMBER],
  jq: [
    "(?<comment>#.*)",
    `(?<string>${STRING})`,
    String.raw`(?<name>[.$][A-Za-z_]\w*)`,
    String.raw`(?<keyword>\b(?:if|then|elif|else|end|as|def|reduce|foreach|try|catch|and|or|not|select|empty)\b|\|)`,
    NUMBER,
  ],
  js: [
    String.raw`(?<comment>//.*|/\*.*?\*/)`,
    `(?<string>${STRING}|'[^']*'|\`[^\`]*\`)`,
    String.raw`(?<name>\.[A-Za-z_]\w*)`,
    String.raw`(?<keyword>\b(?:function|return|const|let|var|if|else|for|of|in|while|new|throw|try|catch|typeof)\b)`,
    NUMBER,
  ],
};

/** @typedef {keyof typeof GRAMMARS} Language */

/** Beyond this, colours would make the page slow. */
export const MAX_COLOURED = 40_000;

/** @param {string} text @param {Language} language @returns {Child} */
export function coloured(text, language) {
  if (text.length > MAX_COLOURED) return text;
  /** @type {Child[]} */
  const pieces = [];
  let done = 0;
  for (const match of text.matchAll(new RegExp(GRAMMARS[language].join("|"), "g"))) {
    const kind = Object.entries(match.groups ?? {}).find(([, found]) => found)?.[0];
    pieces.push(text.slice(done, match.index), h("span", { class: `code-${kind}` }, match[0]));
    done = match.index + match[0].length;
  }
  return [pieces, text.slice(done)];
}

/** The block can scroll, so the keyboard must be able to reach it. @param {Child} content @param {boolean} wrap */
export const block = (content, wrap = true) =>
  h("pre", { class: wrap ? "code" : "code unwrapped", tabindex: 0 }, content);

/** Text that is not JSON is shown as it is. @param {string} text */
export function jsonBlock(text) {
  const indented = indent(text);
  return indented === text ? block(text) : block(coloured(indented, "json"), false);
}

/** @param {string} text @param {string} what */
export function copyable(text, what) {
  const pre = block(text);
  const copy = async () => {
    getSelection()?.selectAllChildren(pre);
    // Browsers have `clipboard` only on HTTPS and on loopback.
    if (navigator.clipboard) await navigator.clipboard.writeText(text);
    else if (!document.execCommand("copy")) return;
    toast("Copied.");
  };
  return h("div", { class: "copyable" }, pre, iconButton("copy", `Copy ${what}`, copy));
}

/** @param {string} diff in the unified format */
export function diffBlock(diff) {
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed", "@": "code-comment" };
  const lines = diff.trimEnd().split("\n");
  return block(
    lines.map((line) => h("div", { class: kinds[line.charAt(0)] }, line)),
    false,
  );
}

/** @param {Api.LogLine[]} lines */
export function logs(lines) {
  const items = lines.map(({ level, message }) =>
    h("div", {}, h("span", { class: `level-${level}` }, level), h("bdi", {}, message)),
  );
  return items.length > 0 && h("div", { class: "logs", role: "group", "aria-label": "Logs", tabindex: 0 }, items);
}
