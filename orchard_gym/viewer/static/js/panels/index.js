// The panels beside an episode's steps. Each has a name, a label, an element and show(step).

import { h, reveal, text } from "../dom.js";
import { empty, longText, properties } from "../widgets.js";
import { clawPanels } from "./claw.js";
import { diff } from "./diff.js";
import { block, frameView } from "./frame.js";
import { screen } from "./screen.js";
import { terminal } from "./terminal.js";

// A panel is built when it is first looked at.
function lazy(name, label, build) {
  let built;
  const own = () => (built ??= build());
  return {
    name,
    label,
    get element() {
      return own().element;
    },
    show: (step) => own().show?.(step),
    flip: () => own().flip?.(),
  };
}

function transcript(episode) {
  const frames = episode.frames.map((_, place) => frameView(episode, place));
  const element = h("div.scrolls.transcript", frames);
  return { element, show: (position) => reveal(frames[position], element) };
}

function harness({ harness: about, nodes }) {
  const turns = (nodes ?? []).map(({ parent, message }, place) => {
    const from =
      parent == null
        ? place
          ? ", a new conversation"
          : ""
        : parent !== place - 1
          ? `, after message ${parent + 1}`
          : "";
    const parts = Array.isArray(message.content)
      ? message.content
          .map((part) => part?.text ?? `[${text(part?.type)}]`)
          .map(text)
          .join("\n")
      : message.content;
    const calls = Array.isArray(message.tool_calls)
      ? message.tool_calls.map((each) =>
          longText(`${text(each?.function?.name)} ${text(each?.function?.arguments)}`, "mono"),
        )
      : [];
    const kind = { user: "user", assistant: "agent" }[text(message.role)] ?? "tool";
    return block(
      kind,
      `${place + 1}. ${text(message.role)}${from}`,
      message.reasoning_content && longText(message.reasoning_content, "muted"),
      longText(parts ?? ""),
      calls,
    );
  });
  return { element: h("div.scrolls.blocks", properties(about), turns) };
}

function setup(episode) {
  const side = ({ system_prompt, tools }) => [
    longText(system_prompt ?? ""),
    [tools ?? []]
      .flat()
      .map((tool) =>
        h(
          "details",
          h("summary.mono", text(tool?.function?.name ?? tool?.name ?? tool?.type ?? "")),
          longText(JSON.stringify(tool?.function ?? tool, null, 2), "mono box"),
        ),
      ),
  ];
  const { env, agent, taskset, seed, repeat } = episode;
  const sides = episode.roles
    ? Object.entries(episode.roles).map(([role, own]) =>
        h("details", h("summary", `The prompt and tools of ${role}`), side(own)),
      )
    : [h("h3", "System prompt and tools"), side(episode)];
  return { element: h("div.scrolls.prose", properties({ env, agent, taskset, seed, repeat }), sides) };
}

export function panelsFor(episode, shared) {
  const hasStarted = episode.frames.length > 0;
  const hasShell =
    episode.domain === "swe" || episode.frames.some((frame) => frame.calls.some((call) => call.name === "bash"));
  const panels = [
    episode.frames.some((frame) => frame.image) && lazy("screen", "Screen", () => screen(episode, shared)),
    hasStarted && hasShell && lazy("terminal", "Terminal", () => terminal(episode, shared)),
    episode.patch != null &&
      lazy("diff", "Diff", () => ({
        element: h("div.scrolls", episode.patch ? diff(text(episode.patch)) : empty("Nothing was changed.")),
      })),
    ...(hasStarted && episode.domain === "claw" ? clawPanels(episode, shared) : []),
    episode.harness && lazy("harness", "Harness", () => harness(episode)),
    hasStarted && lazy("transcript", "Transcript", () => transcript(episode)),
    lazy("setup", "Set-up", () => setup(episode)),
  ];
  return panels.filter(Boolean);
}
