// How a scenario's event is worded, in an episode's graph and in the editor's.

import { text } from "../dom.js";
import { gist, seconds, splitTool } from "../format.js";

const COMPARATORS = { LESS_THAN: "within", GREATER_THAN: "at least" };

export function titleOf({ tool, kind }) {
  if (tool === "AgentUserInterface__send_message_to_agent") return "User's message";
  return tool === "AgentUserInterface__send_message_to_user" ? "Reply to the user" : splitTool(tool).action || kind;
}

export function timing({ delay, at, comparator }) {
  if (at != null)
    return `${{ LESS_THAN: "by", GREATER_THAN: "from" }[comparator] ?? "at"} ${new Date(at * 1000).toISOString().slice(11, 19)}`;
  return delay > 0 ? `${COMPARATORS[comparator] ?? "after"} ${seconds(delay)}` : "";
}

export function nodeOf(event) {
  const { app } = splitTool(event.tool);
  const corner = timing(event) || (app === "AgentUserInterface" ? event.id : app);
  return { id: event.id, after: event.after, title: titleOf(event), line: gist(event.arguments), corner };
}

export function factText(fact) {
  if (typeof fact === "string") return fact;
  const value =
    fact.number != null
      ? `${fact.number}${fact.percent ? "%" : ""}`
      : (fact.date ?? fact.time?.slice(0, 5) ?? fact.phone);
  return text(value ?? fact.text.slice(0, 3).join(" / "));
}
