// Where the player writes the next action: a form for each tool, or the text itself.

import { fill, h } from "../dom.js";
import { sendsOnEnter, toolForm, toolPicker } from "../forms.js";
import { button, pill } from "../widgets.js";

const RAW = {
  name: "plain text",
  description:
    "The action as a model would write it. Text with no call is a message where the env has a user, and in a team an empty one passes.",
  parameters: { properties: { text: { type: "string" } }, required: ["text"] },
};

const callOf = (name, given) => JSON.stringify({ name, arguments: given });

export function composer({ act, hint }) {
  const [top, body] = [h("header"), h("div.padded")];
  let tools, form, chosen, role;

  function choose(name, values) {
    const tool = tools.find((each) => each.name === name) ?? tools[0];
    chosen = tool.name;
    form = toolForm(tool, values);
    fill(
      top,
      h("h2", "Your action"),
      role && pill("open", role),
      toolPicker(tools, chosen, (picked) => choose(picked)),
    );
    fill(body, form.element);
  }

  const send = () => act(chosen === RAW.name ? form.read().text : callOf(chosen, form.read()));

  function useHint(action) {
    const { name, arguments: given } = action ? JSON.parse(action) : {};
    if (tools.some((each) => each.name === name)) choose(name, given);
    else choose(RAW.name, { text: action });
  }

  // Points go into the chosen tool's own fields. Without any, they are a click or a drag, made at once.
  function point(points) {
    const fields = [...form.controls].filter(([name]) => name.includes("point")).map(([, control]) => control);
    if (chosen === "click" && points.length === 1)
      return act(callOf("click", { ...form.read(), element: undefined, point_2d: points[0] }));
    if (!fields.length || chosen === "click") {
      return act(
        points.length > 1
          ? callOf("drag", { start_point_2d: points[0], end_point_2d: points[1] })
          : callOf("click", { point_2d: points[0] }),
      );
    }
    const open = points.length === fields.length ? fields : [fields.find((each) => !each.input.value) ?? fields[0]];
    open.forEach((each, place) => each.write(points[place]));
  }

  function update(episode) {
    role = episode.roles ? episode.frames.at(-1).info.role : null;
    const offered = (episode.roles?.[role] ?? episode).tools;
    tools = [...offered.map((tool) => tool.function).filter((tool) => tool?.name), RAW];
    choose(chosen);
  }

  const actions = h(
    "footer",
    button("Hint", () => hint(useHint), { class: "quiet", title: "Fill in the reference solution's next action" }),
    button("Finish", () => act(null), { class: "quiet", title: "Have the work scored as it stands" }),
    button("Run", send, { class: "primary end", title: "Control and Enter" }),
  );
  const element = h("section.card.composer", { onkeydown: sendsOnEnter(send) }, top, body, actions);
  return { element, update, point, focus: () => body.querySelector("textarea")?.focus({ preventScroll: true }) };
}
