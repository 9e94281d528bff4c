// The form that adds to a scenario: the solution's next call, a timed event, a reply or a user's message.

import { fill, h } from "../dom.js";
import { plural, splitTool } from "../format.js";
import { sendsOnEnter, toolForm, toolPicker } from "../forms.js";
import { titleOf } from "../panels/events.js";
import { block, resultText } from "../panels/frame.js";
import { button, field, segments, select } from "../widgets.js";
import { REPLY, REQUEST } from "./draft.js";

const said = (name, description) => ({
  name,
  description,
  parameters: { properties: { content: { type: "string" } }, required: ["content"] },
});
export const MESSAGES = [
  said(REQUEST, "What the user writes. After a reply it begins a new turn."),
  said(REPLY, "Ends the turn. If the user asked for something, write the answer alone. End with ? to ask back."),
];
const MODES = {
  act: { label: "Act", kind: "oracle", send: "Run" },
  event: { label: "Event", kind: "world", send: "Add the event", delay: 60 },
  reply: { label: "Reply", kind: "oracle", send: "Add the reply", tool: MESSAGES[1] },
  user: { label: "User", kind: "user", send: "Add the message", tool: MESSAGES[0], delay: 20 },
};

export function adding(drafting, { attempt, onadded, ontool }) {
  const [element, result] = [h("section.card.adding"), h("div.blocks")];
  const chosen = {};
  let mode = "act";
  let form, focused, drawnFor;

  // The solution reacts to the latest thing that it did not do itself. The rest begins a turn, or is part of the last.
  function likelyCause() {
    const { events } = drafting.draft;
    const isCause =
      MODES[mode].kind === "oracle"
        ? (event) => event.kind !== "oracle"
        : (event) => event.tool === REQUEST || event.tool === REPLY;
    return events.findLast(isCause)?.id;
  }

  function draw(values) {
    const isFirst = !drafting.draft.events.length;
    const { kind, send, tool: fixed, delay = 0 } = isFirst ? { ...MODES.user, send: "Add the request" } : MODES[mode];
    const tools = fixed
      ? [fixed]
      : drafting.preview.tools[kind]
          .map((each) => ({ ...each.function, writes: each.writes }))
          .filter((each) => !/^(AgentUser|SystemApp)/.test(each.name));
    const tool = tools.find((each) => each.name === chosen[mode]) ??
      tools[0] ?? { name: "", description: "None of the chosen apps has such a tool." };
    const isRead = tool.writes === false;
    const cause = select(
      drafting.preview.nodes.map((node) => [node.id, `${node.id} (${titleOf(node)})`]),
      likelyCause(),
    );
    const wait = h("input", { type: "number", min: 0, value: delay });
    const pick = (name) => {
      chosen[mode] = name;
      ontool(splitTool(name).app);
      draw();
    };
    const submit = () =>
      attempt(async () => {
        const placed = isFirst || isRead ? {} : { after: [cause.value], delay: Number(wait.value) };
        const answer = await drafting.actOut({ kind, tool: tool.name, arguments: form.read(), ...placed });
        fill(result, !fixed && block("tool", `Result of ${splitTool(tool.name).action}`, resultText(answer.result)));
        draw(isRead ? form.read() : {});
        if (answer.event) onadded(answer.event);
      });
    form = toolForm(
      isFirst
        ? { ...tool, description: "What does the user ask for? Look through the apps for names and facts to build on." }
        : tool,
      values,
    );
    drawnFor = shape();
    focused = null;
    const modes = segments(
      Object.entries(MODES).map(([name, { label }]) => [name, label]),
      mode,
      (name) => ((mode = name), fill(result), draw()),
    );
    const label = (each) => splitTool(each.name).action + (kind === "oracle" && each.writes ? " ✎" : "");
    const reads =
      drafting.reads.length > 0 &&
      kind === "oracle" &&
      h(
        "small.muted",
        `${plural(drafting.reads.length, "read")} will go with the next action. `,
        button("Forget", () => ((drafting.reads = []), draw(form.read())), { class: "link" }),
      );
    fill(
      element,
      h("header", h("h2", isFirst ? "The request" : "Add"), !isFirst && modes),
      h(
        "div.fields.padded",
        {
          onkeydown: sendsOnEnter(submit),
          onfocusin: (event) => event.target.matches("textarea") && (focused = event.target),
        },
        !fixed && toolPicker(tools, tool.name, pick, label),
        form.element,
        !isFirst &&
          !isRead &&
          h(
            "div.row",
            field("Follows", cause),
            field(kind === "oracle" ? "Due, seconds later" : "Seconds later", wait),
          ),
      ),
      h("footer", reads, button(send, submit, { class: "primary end" })),
      result,
    );
  }

  // A value from the apps goes to the field that was last in use, or else to the first empty one.
  function insert(value) {
    const boxes = [...form.element.querySelectorAll("textarea")];
    const box = focused ?? boxes.find((each) => !each.value);
    if (!box) return;
    box.setRangeText(String(value), box.selectionStart, box.selectionEnd, "end");
    box.focus();
  }

  const shape = () =>
    JSON.stringify([drafting.draft.universe, drafting.draft.left_out, drafting.preview.nodes.map((node) => node.id)]);
  return { element, insert, update: () => drawnFor === shape() || draw(form?.read()) };
}
