// An SWE episode as one terminal session.

import { h, reveal, text } from "../dom.js";
import { empty, longText } from "../widgets.js";
import { diffLines } from "./diff.js";

const ESCAPES = /\x1b\[[0-9;?]*[A-Za-z]/g;
const linesOf = (content, kind) =>
  content
    ? text(content)
        .replace(/\n$/, "")
        .split("\n")
        .map((line) => ({ kind, content: line }))
    : [];

function entry({ name, arguments: given, result }) {
  const isEdit = ["edit_file", "write_file"].includes(name);
  const shown = Object.entries(given)
    .filter(([key]) => !isEdit || key === "path")
    .map(([, value]) => text(value))
    .join(" ");
  return [
    h("div.command", h("b", name === "bash" ? "$" : name), longText(shown)),
    isEdit && diffLines([...linesOf(given.old, "removed"), ...linesOf(given.new ?? given.content, "added")], 60),
    result && longText(result.content.replace(ESCAPES, ""), result.is_error ? "worse" : ""),
  ];
}

export function terminal(episode, { go }) {
  const blocks = episode.frames.map((frame, place) => {
    const onclick = (event) => event.target.closest("button") || getSelection().toString() || go(place);
    return frame.calls.length ? h("div.entry", { onclick }, frame.calls.map(entry)) : null;
  });
  const element = h("div.terminal", blocks.some(Boolean) ? blocks : empty("No command yet."));
  const show = (position) => {
    blocks.forEach((each, place) => each?.setAttribute("aria-current", place === position));
    reveal(blocks[position], element);
  };
  return { element, show };
}
