// The ways to pick a step: a list, and for a team a lane for each role.

import { fill, h, reveal } from "../dom.js";
import { gist, oneLine, splitTool } from "../format.js";

export function summary(frame, place) {
  if (!place) return { title: "Start", line: oneLine(frame.messages[0]?.content ?? "") };
  if (frame.action === null) return { title: "Finish", line: "Scored as it stands" };
  if (!frame.calls.length)
    return {
      title: frame.info.format_error ? "Unreadable" : frame.words ? "Message" : "Pass",
      line: oneLine(frame.words),
    };
  const [first, ...others] = frame.calls;
  return {
    title: splitTool(first.name).action + (others.length ? ` +${others.length}` : ""),
    line: frame.marks[0]?.target || gist(first.arguments) || splitTool(first.name).app,
  };
}

function flags(frame) {
  const hasError =
    frame.info.format_error ||
    [...frame.messages, ...frame.calls.map((call) => call.result)].some((message) => message?.is_error);
  return [
    frame.noise.length > 0 && h("i.dot.noise", { title: "Noise was injected" }),
    hasError && h("i.dot.failure", { title: "An error" }),
  ];
}

function picker(buttons, scroller) {
  return (position) => {
    buttons.forEach((each, place) => each?.setAttribute("aria-current", place === position));
    reveal(buttons[position], scroller);
  };
}

export function stepList(episode, go, element) {
  const roles = Object.keys(episode.roles ?? {});
  const buttons = episode.frames.map((frame, place) => {
    const { title, line } = summary(frame, place);
    const role = frame.role && h("i.dot", { class: `role-${roles.indexOf(frame.role) % 6}`, title: frame.role });
    return h(
      "button.step",
      { type: "button", onclick: () => go(place) },
      h("span.muted", String(place)),
      h("strong", role, title),
      h("span", flags(frame)),
      h("small", line),
    );
  });
  fill(element, buttons);
  return { show: picker(buttons, element) };
}

export function lanes(episode, go) {
  const acting = new Set(episode.frames.map((frame) => frame.role));
  const all = Object.keys(episode.roles);
  const roles = all.filter((role) => all.length <= 4 || acting.has(role));
  const names = roles.map((role, row) =>
    h(
      "span.lane-name",
      { style: { "grid-row": row + 1 } },
      h("i.dot", { class: `role-${all.indexOf(role) % 6}` }),
      role,
    ),
  );
  const buttons = episode.frames.map((frame, place) => {
    if (!roles.includes(frame.role)) return null;
    const { title, line } = summary(frame, place);
    const style = { "grid-row": roles.indexOf(frame.role) + 1, "grid-column": place + 1 };
    return h(
      "button.move",
      { type: "button", class: `role-${all.indexOf(frame.role) % 6}`, style, title: line, onclick: () => go(place) },
      title,
    );
  });
  const idle =
    all.length > roles.length && h("small.muted", `Never acted: ${all.filter((role) => !acting.has(role)).join(", ")}`);
  const grid = h("div.lanes", { role: "group", "aria-label": "Roles" }, names, buttons);
  return { element: h("div.card.padded", grid, idle), show: picker(buttons, grid) };
}
