// A form for a tool, from its JSON Schema. The env checks the values, as it does an agent's.

import { h, text } from "./dom.js";
import { splitTool } from "./format.js";
import { field, select } from "./widgets.js";

function resolve(schema, root, depth = 0) {
  if (schema?.$ref && depth < 8)
    return { ...resolve(root.$defs?.[schema.$ref.split("/").pop()], root, depth + 1), ...schema, $ref: null };
  const options = schema?.anyOf?.filter((each) => each.type !== "null");
  if (options?.length && depth < 8)
    return {
      ...resolve(options.find((each) => each.type === "array") ?? options[0], root, depth + 1),
      ...schema,
      anyOf: null,
    };
  return schema ?? {};
}

function jsonOr(written, otherwise) {
  try {
    return JSON.parse(written);
  } catch {
    return otherwise;
  }
}

const isPlain = (value) => typeof value === "string" && value === value.trim() && value && !/[\n,]/.test(value);

// How a kind of value is written in a text box, and read back.
function notation(schema, root) {
  if (schema.type === "string") return { read: (written) => written, write: text };
  if (schema.type === "array") {
    const isText = resolve(schema.items, root).type === "string";
    const item = (part) => (isText ? part : jsonOr(part, part));
    const split = (written) =>
      written
        .split(written.includes("\n") ? "\n" : ",")
        .map((part) => part.trim())
        .filter(Boolean)
        .map(item);
    return {
      hint: schema.prefixItems?.length === 2 || schema.maxItems === 2 ? "x, y" : "a list, with commas or a line each",
      read: (written) => (Array.isArray(jsonOr(written)) ? jsonOr(written) : split(written)),
      write: (value) =>
        Array.isArray(value) &&
        value.length &&
        value.every((each) => (isText ? isPlain(each) : typeof each === "number"))
          ? value.join(", ")
          : text(value),
    };
  }
  if (schema.type === "object") {
    const pairs = (written) =>
      written
        .split("\n")
        .filter((line) => line.trim())
        .map((line) => line.split(/:(.*)/s, 2).map((part) => part.trim()));
    return {
      hint: "name: value, a line each",
      read: (written) => jsonOr(written, written.trim().startsWith("{") ? written : Object.fromEntries(pairs(written))),
      write: text,
    };
  }
  return { hint: schema.type, read: (written) => jsonOr(written, written), write: text };
}

function control(name, declared, root, isRequired) {
  const schema = resolve(declared, root);
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  const preset = schema.default == null || schema.default === "" ? "" : text(schema.default);
  const { hint, read, write } = choices
    ? { read: (written) => choices.find((each) => text(each) === written), write: text }
    : notation(schema, root);
  const input = choices
    ? select(
        [...(isRequired ? [] : [["", preset ? `default: ${preset}` : "–"]]), ...choices.map(text)],
        isRequired ? text(choices[0]) : "",
      )
    : h("textarea.mono", { rows: 1, spellcheck: "false", placeholder: preset || hint });
  input.name = name;
  let given;
  return {
    input,
    element: field([name, isRequired && h("span.required", " required")], input, schema.description),
    // A value that was put in and not edited comes back exactly, whatever a text box does to it.
    read: () =>
      given && given.written === input.value
        ? given.value
        : input.value === "" && !(isRequired && schema.type === "string")
          ? undefined
          : read(input.value),
    write(value) {
      input.value = value == null ? "" : write(value);
      given = { value, written: input.value };
    },
  };
}

export function toolForm(tool, values = {}) {
  const root = tool.parameters ?? {};
  const controls = new Map(
    Object.entries(root.properties ?? {}).map(([name, schema]) => [
      name,
      control(name, schema, root, Boolean(root.required?.includes?.(name))),
    ]),
  );
  for (const [name, value] of Object.entries(values)) controls.get(name)?.write(value);
  return {
    controls,
    element: h(
      "div.fields",
      tool.description && h("p.help", tool.description),
      [...controls.values()].map((each) => each.element),
    ),
    read: () =>
      Object.fromEntries(
        [...controls].map(([name, each]) => [name, each.read()]).filter(([, value]) => value !== undefined),
      ),
  };
}

export function toolPicker(tools, value, onchange, label = (tool) => splitTool(tool.name).action) {
  const groups = Map.groupBy(tools, (tool) => splitTool(tool.name).app);
  const options = [...groups].map(([app, own]) => {
    const listed = own.map((tool) => h("option", { value: tool.name }, app ? `${app} · ${label(tool)}` : label(tool)));
    return app ? h("optgroup", { label: app }, listed) : listed;
  });
  return h("select", { value, "aria-label": "Tool", onchange: (event) => onchange(event.target.value) }, options);
}

// Enter sends a form of one line; Control or Command and Enter sends any.
export function sendsOnEnter(send) {
  return (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !event.target.matches("textarea, input"))
      return;
    const isAlone = event.currentTarget.querySelectorAll("textarea").length === 1 && !event.target.value.includes("\n");
    if (!(event.ctrlKey || event.metaKey || isAlone)) return;
    event.preventDefault();
    send();
  };
}
