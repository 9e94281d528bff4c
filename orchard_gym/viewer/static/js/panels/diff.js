import { h } from "../dom.js";
import { count } from "../format.js";
import { button } from "../widgets.js";

const LINES_SHOWN = 1500;
const KINDS = { "+": "added", "-": "removed" };

// Hunks are read by their counts, since a changed line may itself begin with "---" or "diff".
function parse(patch) {
  const files = [];
  let [before, after, oldLeft, newLeft] = [0, 0, 0, 0];
  const begin = (name) => files.push({ name, lines: [] });
  for (const line of patch.split("\n")) {
    const hunk = line.match(/^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/);
    if ((oldLeft > 0 || newLeft > 0) && !line.startsWith("\\")) {
      const kind = KINDS[line[0]] ?? "kept";
      files
        .at(-1)
        .lines.push({
          kind,
          before: kind !== "added" && before++,
          after: kind !== "removed" && after++,
          content: line.slice(1),
        });
      oldLeft -= kind !== "added";
      newLeft -= kind !== "removed";
    } else if (line.startsWith("diff --git ")) {
      begin(line.replace(/^.* "?b\//, ""));
    } else if (line.startsWith("--- ")) {
      if (!files.length || files.at(-1).lines.some((each) => each.kind === "hunk"))
        begin(line.slice(4).replace(/^a\//, ""));
    } else if (line.startsWith("+++ ")) {
      if (files.length && !line.includes("/dev/null")) files.at(-1).name = line.slice(4).replace(/^b\//, "");
    } else if (line && !line.startsWith("index ")) {
      if (!files.length) begin("");
      if (hunk) [before, oldLeft, after, newLeft] = hunk.slice(1).map((number) => Number(number ?? 1));
      files.at(-1).lines.push({ kind: hunk ? "hunk" : "note", content: line });
    }
  }
  return files;
}

export function diffLines(lines, most = LINES_SHOWN) {
  const sign = { added: "+", removed: "−" };
  const rows = lines
    .slice(0, most)
    .map(({ kind, before, after, content }) =>
      h("div.diff-line", { class: kind }, h("i", before), h("i", after), h("b", sign[kind]), h("span", content)),
    );
  const more =
    lines.length > most &&
    button(`Show all ${count(lines.length)} lines`, () => whole.replaceWith(diffLines(lines, Infinity)), {
      class: "link",
    });
  const whole = h("div.diff-lines", rows, more);
  return whole;
}

export function diff(patch) {
  return parse(patch).map(({ name, lines }, place) => {
    const total = (kind) => lines.filter((line) => line.kind === kind).length;
    const show = () => file.childElementCount > 1 || file.append(diffLines(lines));
    const file = h(
      "details.diff",
      { open: place < 12, ontoggle: show },
      h(
        "summary",
        h("code.strong", name),
        h("span.better", `+${total("added")}`),
        h("span.worse", `−${total("removed")}`),
      ),
    );
    if (file.open) show();
    return file;
  });
}
