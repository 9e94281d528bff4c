// One step: what the agent did, and what it was shown next.

import { h, text } from "../dom.js";
import { cost, count, seconds } from "../format.js";
import { longText, notice, pill, properties } from "../widgets.js";

const SPEAKERS = { user: "User", notification: "Notification", tool: "Result" };

export const block = (kind, label, ...content) => h("div.block", { class: kind }, h("span.label", label), content);

export function resultText(content) {
  try {
    return longText(
      /^[[{]/.test(content) && !/\d{16}/.test(content) ? JSON.stringify(JSON.parse(content), null, 2) : content,
      "mono",
    );
  } catch {
    return longText(content, "mono");
  }
}

function message({ role, name, content, is_error }) {
  const label =
    role === "tool"
      ? `${is_error ? "Error from" : "Result of"} ${name}`
      : Object.hasOwn(SPEAKERS, role)
        ? SPEAKERS[role]
        : role;
  return block(
    is_error ? "error" : role === "user" || role === "notification" ? role : "tool",
    label,
    role === "tool" ? resultText(content) : longText(content),
  );
}

function call({ name, arguments: given, problem, result }) {
  return h(
    "div.call",
    h("div.call-top", h("code.strong", name), properties(given), problem && !result && notice(problem, "error")),
    result &&
      block(result.is_error ? "error" : "tool", result.is_error ? "Error" : "Result", resultText(result.content)),
  );
}

const noise = ({ source, kind, detail, ...rest }) =>
  block("noise", `Injected noise: ${text(source)} ${text(kind)}`, longText(detail ?? ""), properties(rest));

export function frameView(episode, position, tool) {
  const frame = episode.frames[position];
  const tokens =
    frame.prompt_tokens != null && `${count(frame.prompt_tokens)} tokens in, ${count(frame.completion_tokens)} out`;
  const figures = position
    ? [
        `agent ${seconds(frame.agent_seconds)}`,
        `env ${seconds(frame.env_seconds)}`,
        tokens,
        frame.cost && cost(frame.cost),
        frame.reward && `reward ${frame.reward}`,
      ]
    : [];
  const isForAnother = episode.roles && frame.messages.length > 0 && frame.info.role && frame.info.role !== frame.role;
  const raw = [
    position > 0 && frame.action !== null && longText(frame.action, "mono box"),
    properties(frame.info),
  ].filter(Boolean);
  return h(
    "section.card.frame",
    h(
      "header",
      h("h2", position ? `Step ${position} of ${episode.frames.length - 1}` : "Start"),
      frame.role && pill("neutral", frame.role),
      tool,
    ),
    h(
      "div.blocks",
      frame.thinking && block("thinking", "Thinking", longText(frame.thinking)),
      frame.words && block("agent", frame.role ?? "Agent", longText(frame.words)),
      position > 0 && frame.action === null && h("p.muted", "The agent stopped, and the work was scored as it stood."),
      frame.calls.map(call),
      isForAnother && h("p.muted", `Then ${text(frame.info.role)} is shown:`),
      frame.messages.map(message),
      frame.noise.map(noise),
      raw.length > 0 && h("details", h("summary", position ? "The action as written, and info" : "Info"), raw),
      h("small.muted", figures.filter(Boolean).join(" · ")),
    ),
  );
}
