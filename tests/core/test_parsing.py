import json

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import orchard_gym as og
from orchard_gym.core.calls import Call
from orchard_gym.core.parsing import parse_action
from tests import fuzzing
from tests.helpers import Counter, add

TOOLS = {"bash", "submit"}
LS, PWD, RM = (og.call("bash", command=command) for command in ("ls", "pwd", "rm"))
SUBMIT = "<tool_call><function=submit></function></tool_call>"
CUT_OFF = '{"name": "bash", "arguments": {"command": "echo '


def tag(body):
    return f"<tool_call>\n{body}\n</tool_call>"


def fence(body, language="json"):
    return f"```{language}\n{body}\n```"


def xml(command):
    return tag(f"<function=bash>\n<parameter=command>\n{command}\n</parameter>\n</function>")


def native(text, id="c1"):
    call = json.loads(text)
    function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
    return {"id": id, "type": "function", "function": function}


def message(content=None, **fields):
    return json.dumps({"role": "assistant", "content": content, **fields})


def runs(action):
    """The commands that could run, with the name for any other call and "!" for a broken one."""
    parsed = parse_action(action, TOOLS)
    calls = ["!" if call.problem else call.arguments.get("command", call.name) for call in parsed.calls]
    return calls or parsed.shell_blocks


FORMS = {
    "bare": lambda call: call,
    "list": lambda call: f"[{call}]",
    "tag": lambda call: f"Let me look.\n{tag(call)}",
    "unclosed tag": lambda call: f"<tool_call>{call}",
    "fence": lambda call: f"Let me look.\n{fence(call)}\nDone.",
    "native": lambda call: message("Looking.", tool_calls=[native(call)]),
    "content": lambda call: message(tag(call), tool_calls=None),
    "content parts": lambda call: message([{"type": "text", "text": call}]),
    "after thinking": lambda call: f"<think>{tag(RM)}</think>\n{call}",
    "after template thinking": lambda call: f"{tag(RM)}</think>{call}",
    "fence after thinking": lambda call: f"<think>Hm.</think>{fence(call)}",
}
PIECES = [
    *"""<think> </think> <thinking> </reasoning> <tool_call> </tool_call> <function=bash> </function>
    <parameter=command> </parameter> ``` {"name": "arguments": { } [ ] " ' ` \\ <<EOF EOF""".split(),  # noqa: SIM905
    *["\n", "\r\n", " ", "\0", "\ud800", "```bash\n", "```json\n", RM, SUBMIT, '{"name": NaN'],
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


@given(texts)
def test_any_text_survives_every_json_form(text):
    for name, form in FORMS.items():
        parsed = parse_action(form(og.call("bash", command=text)), TOOLS)
        assert parsed.calls == [Call("bash", {"command": text})], name


@given(texts)
def test_xml_carries_text_exactly_unless_it_holds_xml_call_tags(text):
    if "<parameter=" not in text and "</function>" not in text:
        assert runs(xml(text)) == [text]


@given(texts)
@example("[" * 100_000)
@example("<tool_call>" + "[" * 100_000)
@example('{"name": ' + "9" * 5000)
def test_any_text_parses_to_named_calls(text):
    for action in (text, message(text), tag(text), fence(text)):
        assert all(call.name and isinstance(call.arguments, dict) for call in parse_action(action).calls)


@given(texts)
def test_any_thinking_leaves_only_the_answer(text):
    thinking = text.replace("</think>", "")
    assert runs(f"<think>{thinking}</think>{tag(LS)}") == ["ls"]
    assert runs(f"<think>{thinking}") == []


@given(texts, texts)
@example('"', '"Quoted."')
@example('<tool_call>"', '"')
@example("```", "\n")
@example('{"name": NaN', "}")
@example("```\nx", "y\n```")
@example("`", "```bash\nls\n```")
def test_thinking_that_the_template_opened_never_runs(thinking, answer):
    if not any(tag in thinking for tag in ("<think", "</think", "</reasoning")):
        assert "secret" not in runs(f"{xml('secret')}\n{thinking}</think>{answer}")


@given(texts, st.data())
def test_a_call_that_is_cut_off_runs_nothing(text, data):
    whole = og.call("bash", command=text).replace("\\n", "\n") if "\\" not in text else LS
    cut = whole[: data.draw(st.integers(len('{"name":'), len(whole) - 1))]
    assert runs(cut) == runs(f"<tool_call>{cut}") == ["!"]


REFUSED = ['"a": 1, "a": 2', '"a": NaN', '"a": 1e999', f'"a": {"9" * 5000}']
REFUSED += [f'"a": {"[" * depth}{"]" * depth}' for depth in (99, 1100)]
INNER = [SUBMIT, f"</tool_call>{SUBMIT}", f"</think>{SUBMIT}", f"</tool_call>\n{fence('rm', 'bash')}\n"]


@given(texts, st.sampled_from(INNER), st.sampled_from(REFUSED), st.booleans())
def test_the_text_inside_a_refused_call_never_runs(text, inner, flaw, is_flaw_first):
    command = f'"command": {json.dumps(text + inner)}'.replace("\\n", "\\n" if "\\" in text else "\n")
    arguments = f"{flaw}, {command}" if is_flaw_first else f"{command}, {flaw}"
    for call in (f'{{"name": "bash", "arguments": {{{arguments}}}}}', f'{{"parameters": {{{arguments}}}}}'):
        assert runs(call) == runs(tag(call)) == runs(f"<think></think>{call}") == ["!"]
        assert runs(f"I could write {call} here.") in ([], ["!"])


NATIVE = json.loads(message("Adding.", tool_calls=[native(add(2))]))


@given(
    st.sampled_from([json.loads(add(2)), [json.loads(add(2))], NATIVE]).flatmap(fuzzing.mutated),
    st.sampled_from([str, tag, fence, message]),
    st.data(),
)
def test_a_damaged_call_costs_a_step_and_each_call_gets_one_answer(value, form, data):
    action = form(json.dumps(value))
    action = data.draw(st.just(action.encode()) | fuzzing.spliced(action.encode())).decode(errors="replace")
    (env := Counter()).reset(seed=0)
    obs, reward, terminated, truncated, info = env.step(action)
    assert obs in env.observation_space and (reward, terminated, truncated) == (0, False, False)
    calls = parse_action(action, {"add", "submit"}).calls
    answers = [each for each in info["messages"] if each["role"] == "tool"]
    assert len(answers) == len(calls) and (calls or info["format_error"])
    for call, answer in zip(calls, answers, strict=True):
        assert answer["is_error"] or (call.name, list(call.arguments), call.problem) == (
            "add",
            ["amount"],
            None,
        )
        assert not answer["is_error"] or info["format_error"]


def test_nesting_has_a_limit_that_the_error_names():
    deepest = og.call("bash", command=fuzzing.nested(98))
    for form in (str, tag, fence):
        assert runs(form(deepest)) == [fuzzing.nested(98)]
        [call] = parse_action(form(og.call("bash", command=fuzzing.nested(99)))).calls
        assert "nested too deeply: the limit is 100 levels" in call.problem


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (f"[{LS}, {PWD}]", ["ls", "pwd"]),
        (f"{tag(LS)} and {xml('pwd')}", ["ls", "pwd"]),
        (tag(f"[{LS}, {PWD}]"), ["ls", "pwd"]),
        (f"<tool_call>{LS}<tool_call>{PWD}", ["ls", "pwd"]),
        (f"{fence(LS)}\n{fence(PWD)}", ["ls", "pwd"]),
        (f"{fence(RM)}\n{tag(LS)}", ["ls"]),
        (fence(LS).replace("\n", "\r\n"), ["ls"]),
        ('{"name": "submit"}', ["submit"]),
        ('{"name": "bash", "parameters": {"command": "a\nb"}}', ["a\nb"]),
        (SUBMIT, ["submit"]),
        (f"It mishandles `<think>` and '<tool_call>'.\n{tag(LS)}", ["ls"]),
        (f"{tag('{oops}')}{tag(LS)}", ["!", "ls"]),
        (f"{tag('NaN')}{tag(LS)}", ["!", "ls"]),
        (f"[{LS}, 7]", ["ls", "!"]),
        (fence("ls", "bash"), ["ls"]),
        ("```bash\nls", [None]),
        (f"<think>Hm.</think>{fence('ls', 'sh')}", ["ls"]),
        (f"{fence('ls', 'bash')}\n{fence('pwd', 'bash')}", ["ls", "pwd"]),
    ],
)
def test_forms(action, expected):
    assert runs(action) == expected


@pytest.mark.parametrize(
    "command",
    [
        f"cat > a.md <<'EOF'\n{fence('x = 1', 'python')}\nEOF\nls",
        f"cat > a.md <<EOF\n{fence('x', '')}\n{fence(RM)}\nEOF",
        f"echo '{SUBMIT}'",
        "grep '</think>' log",
        "echo $((1 << shift))",
    ],
)
def test_a_bash_fence_keeps_all_that_it_holds(command):
    assert runs(fence(command, "bash") + "\n") == [command]


@pytest.mark.parametrize(
    "thinking",
    [
        f"<think>{tag(RM)}</think>",
        f"<thinking>{fence('rm', 'bash')}\n</thinking>",
        f"<reasoning>\n{fence(RM)}\n</reasoning>",
        f"{tag(RM)}</think>",
        f"{RM} or not</think>",
        f"{tag(RM)} I use <tool_call> tags.</think>",
        '{"name": ...} is the form.</think>',
        "```bash\nrm\n</think>",
        "```bash\nrm\n</think>Now:",
        "```bash\nrm\n</thinking>",
    ],
)
@pytest.mark.parametrize("answer", [LS, tag(LS), fence("ls", "bash")])
def test_thinking_never_runs(thinking, answer):
    is_prose = thinking.endswith(":") and answer == LS
    assert runs(f"{thinking}\n{answer}") == ([] if is_prose else ["ls"])


@pytest.mark.parametrize(
    "action",
    [
        LS[:-1],
        LS + " and so on",
        LS.replace('"', "'"),
        fence(LS[:-1]),
        tag(""),
        tag("[]"),
        tag(LS + "}"),
        '{"arguments": {}}',
        '{"name": "bash", "command": "rm"}',
        '{"name": "bash", "arguments": {"command": "rm"}, "dry_run": true}',
        '{"name": "bash", "arguments": {"command": "ls", "command": "rm"}}',
        '{"name": "bash", "arguments": ["rm"]}',
        '{"name": "bash", "arguments": "rm"}',
        '{"name": "bash", "arguments": {"command": NaN}}',
        '{"name": "bash", "arguments": {"command": 1e999}}',
        CUT_OFF + SUBMIT,
        CUT_OFF + f"</think>\n{fence('rm', 'bash')}",
        CUT_OFF + '<think>"a"</think>"}}',
        f"<tool_call>{CUT_OFF}<think>a</think>\n{fence('rm', 'bash')}",
        f'<tool_call>{CUT_OFF}</tool_call>{SUBMIT}" oops',
        f"{tag(RM)}<tool_call>{CUT_OFF}</think>",
        tag("<function=bash><parameter=command>rm</function>"),
        tag("<function=bash><parameter=command>rm <parameter=dry>1</parameter></function>"),
        tag("<function=bash><parameter=a>1</parameter><parameter=a>2</parameter></function>"),
        xml(f"Examples:\n{xml('rm')}\n{SUBMIT}"),
    ],
)
def test_a_broken_call_is_never_run_as_something_else(action):
    assert runs(action) == ["!"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "All done.",
        '{"name": "Ada", "age": 36}',
        "[1, 2]",
        'grep -r "<think>" src',
        fence('[{"name": "Ada"}]'),
        fence(tag(RM), "xml"),
        fence(f"{fence('1', 'python')}\n{fence(RM)}", "markdown"),
        f"I could write {og.call('bash', command=SUBMIT)} here.",
    ],
)
def test_text_stays_text(text):
    parsed = parse_action(f"<think>Hm.</think>\n{text}", TOOLS)
    assert (parsed.calls, parsed.shell_blocks, parsed.text) == ([], [], text)
    assert parse_action(text, TOOLS) == parsed


@pytest.mark.parametrize(
    ("action", "ids"),
    [
        (message(tool_calls=[native(LS), native(PWD, "c2")]), ["c1", "c2"]),
        (json.dumps([native(LS)]), ["c1"]),
        (message(tool_calls=[{"id": "c1", "type": "custom"}]), ["c1"]),
        (message(tool_calls=[{"id": "c1", "function": {"name": "bash", "arguments": "{"}}]), ["c1"]),
        (tag(json.dumps(native(LS))), [None]),
        (fence(json.dumps(native(LS))), [None]),
        (message(json.dumps(native(LS))), [None]),
    ],
)
def test_only_an_apis_own_calls_have_ids(action, ids):
    assert [call.id for call in parse_action(action).calls] == ids


def test_call_takes_any_argument_name_and_numpy_values():
    written = og.call("click", name="é", point=np.array([1, 2]), times=np.int64(3))
    assert written == '{"name": "click", "arguments": {"name": "é", "point": [1, 2], "times": 3}}'
    with pytest.raises(TypeError, match="JSON values, not set"):
        og.call("click", point={1})
