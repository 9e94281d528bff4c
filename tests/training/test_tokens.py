import copy
import json

import pytest

import orchard_gym as og
from orchard_gym.core.parsing import parse_action
from orchard_gym.training import sft_rows
from orchard_gym.training.trl import ChatFormat
from orchard_gym.training.trl.playing import Rules, Stage, Tokens
from orchard_gym.training.trl.sampling import Reply
from tests.helpers import Counter, add
from tests.training.language_models import GRANITE, SMOLLM, tokenizer_of, tokenizer_with

LLAMA_TOKENS = ("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>")
DEEPSEEK_TOKENS = ("<｜User｜>", "<｜Assistant｜>", "<｜end▁of▁sentence｜>")
# Each with whether its own way to write calls is used.
TOKENIZERS = {
    "smollm2": (lambda: tokenizer_of(SMOLLM), False),
    "granite": (lambda: tokenizer_of(GRANITE), True),
    "qwen3, which drops earlier thinking": (lambda: tokenizer_with("qwen3"), True),
    "qwen3.5, which opens thinking and writes XML": (lambda: tokenizer_with("qwen3_5_think"), True),
    "llama 3.1, with bare JSON": (lambda: tokenizer_with("llama3_1", *LLAMA_TOKENS), True),
    "gemma, with no system role": (
        lambda: tokenizer_with("gemma", "<start_of_turn>", "<end_of_turn>"),
        False,
    ),
    "r1, whose calls no env reads": (lambda: tokenizer_with("deepseek_r1_distill", *DEEPSEEK_TOKENS), False),
}


def row_of(env, task_id):
    [row] = sft_rows(og.collect(env, "oracle", [task_id]))
    return row


def replies_in(encoded):
    replies, previous = [], -100
    for label in encoded["labels"]:
        if label != -100:
            replies += [[]] if previous == -100 else []
            replies[-1].append(label)
        previous = label
    return replies


def replay(chat, env, task_id, replies, **env_kwargs):
    """A rollout whose model samples these ids."""
    left = iter(replies)

    def sampler(prompts):
        return [Reply(ids := next(left), [-1.0] * len(ids))]

    rules = Rules(chat, chat._stop_ids, 200, 10**6)
    [trace] = Stage.of(env, env_kwargs, 1).play(sampler, rules, [task_id], 0)
    return trace, Tokens.of(trace)


def said(chat, text):
    return [*chat.tokenizer.encode(text, add_special_tokens=False), chat._end_id]


@pytest.mark.parametrize("name", TOKENIZERS)
def test_a_model_that_repeats_its_sft_sees_the_same_tokens_and_succeeds(name):
    make, is_native = TOKENIZERS[name]
    chat = ChatFormat(make())
    task_id = "which-namesake/1"  # calls, a question, and a result that comes with the user's answer
    encoded = chat.encode(row_of("claw", task_id))
    trace, tokens = replay(chat, "claw", task_id, replies_in(encoded))
    assert trace.is_success and len(trace.steps) == 4
    assert tokens.prompt_ids + tokens.completion_ids == encoded["input_ids"]
    assert [0] * len(tokens.prompt_ids) + tokens.env_mask == [label != -100 for label in encoded["labels"]]
    text = chat.tokenizer.decode(encoded["input_ids"])
    assert ("Your tools:" not in text) == is_native
    for part in ("You are the user's assistant", "Contacts__delete_contact", "I meant Vikram Engel."):
        assert text.count(part) == 1


def test_with_tools_the_tokens_are_the_templates_own():
    tokenizer, row = tokenizer_of(GRANITE), row_of("claw", "which-namesake/1")
    text = tokenizer.apply_chat_template(row["messages"], tools=row["tools"], tokenize=False)
    assert ChatFormat(tokenizer).encode(row)["input_ids"] == tokenizer.encode(text.removesuffix("\n"))


def test_without_tools_calls_and_results_are_text():
    tokenizer = tokenizer_of(SMOLLM)
    chat = ChatFormat(tokenizer, system_prompt="Count.", tool_listing="none")
    encoded = chat.encode(row_of(Counter, "count/1"))
    first, second = (f"<tool_call>{call}</tool_call><|im_end|>" for call in (add(1), og.call("submit")))
    assert tokenizer.decode(encoded["input_ids"]) == (
        "<|im_start|>system\nCount.<|im_end|>\n<|im_start|>user\nCount to 1.<|im_end|>\n"
        f"<|im_start|>assistant\n{first}\n<|im_start|>user\n1<|im_end|>\n<|im_start|>assistant\n{second}"
    )
    assert [tokenizer.decode(reply) for reply in replies_in(encoded)] == [first, second]


@pytest.mark.parametrize("name", [SMOLLM, GRANITE])
def test_a_brief_listing_has_a_line_for_each_tool(name):
    chat = ChatFormat(tokenizer_of(name), tool_listing="brief")
    text = chat.tokenizer.decode(chat.encode(row_of(Counter, "count/1"))["input_ids"])
    assert "\necho(text, times?)\n" in text and "Repeat a text" not in text


def test_a_reply_of_weight_0_stays_as_context():
    chat, row = ChatFormat(tokenizer_of(GRANITE)), row_of(Counter, "count/2")
    whole = chat.encode(row)
    row["messages"][2]["weight"] = 0
    masked = chat.encode(row)
    assert masked["input_ids"] == whole["input_ids"] and replies_in(masked) == replies_in(whole)[1:]


@pytest.mark.parametrize("name", [SMOLLM, GRANITE])
def test_text_that_spells_a_token_stays_text(name):
    chat = ChatFormat(tokenizer := tokenizer_of(name))
    markup = {id: each.content for id, each in tokenizer.added_tokens_decoder.items()}
    markup = {id: text for id, text in markup.items() if "tool_call" not in text and "think>" not in text}

    def played(text):
        class Echo(Counter):
            system_prompt = text

            @og.tool
            def read(self) -> str:
                return text

            read.__doc__ = "Read."

        task = og.Task(id="t", prompt=text, data={"target": 0, "log": []})
        replies = [said(chat, og.call("read")), said(chat, og.call("submit"))]
        trace, tokens = replay(chat, Echo, "t", replies, taskset=og.Taskset([task]))
        [row] = sft_rows([trace])
        row["messages"][2]["content"] = row["tools"][0]["function"]["description"] = text
        return tokens.prompt_ids + tokens.completion_ids, chat.encode(row)["input_ids"]

    spelled = "".join(markup.values())
    for ids, harmless, count in zip(played(spelled), played("plain"), (3, 5), strict=True):
        assert [id for id in ids if id in markup] == [id for id in harmless if id in markup]
        assert tokenizer.decode(ids).count(spelled) == count


def test_sampled_ids_are_kept_though_the_tokenizer_would_write_them_otherwise():
    chat = ChatFormat(tokenizer := tokenizer_of(SMOLLM))
    letters = [id for letter in add(1) for id in tokenizer.encode(letter)] + [chat._end_id]
    assert letters != said(chat, add(1))
    trace, tokens = replay(chat, Counter, "count/1", [letters, said(chat, og.call("submit"))])
    assert trace.is_success and tokens.completion_ids[: len(letters)] == letters


def test_thinking_stays_in_a_history_that_the_template_would_rewrite():
    chat = ChatFormat(tokenizer_with("qwen3"))
    replies = [said(chat, "<think>\nPonder.\n</think>\n\nHello."), said(chat, og.call("submit"))]
    _, tokens = replay(chat, Counter, "count/1", replies)
    assert chat.tokenizer.decode(tokens.completion_ids).startswith(
        "<think>\nPonder.\n</think>\n\nHello.<|im_end|>\n<|im_start|>user\n"
    )


@pytest.mark.parametrize("name", TOKENIZERS)
def test_a_teachers_reasoning_is_trained_and_never_run(name):
    chat, row = ChatFormat(TOKENIZERS[name][0]()), row_of(Counter, "count/1")
    row["messages"][2]["reasoning_content"] = "Ponder."
    action = chat._action(replies_in(chat.encode(row))[0], chat._stop_ids)
    parsed = parse_action(action)
    assert [call.name for call in parsed.calls] == ["add"] and not parsed.text
    assert action.count("Ponder.") == action.count("<think>") == 1


def test_a_reply_that_was_cut_off_is_closed_by_a_masked_token():
    chat = ChatFormat(tokenizer_of(SMOLLM))
    cut = said(chat, f"<tool_call>{add(1)}")[:-4]
    trace, tokens = replay(chat, Counter, "count/1", [cut, said(chat, og.call("submit"))])
    assert trace.steps[0].info["format_error"] and trace.steps[0].model["finish_reason"] == "length"
    assert tokens.completion_ids[: len(cut) + 1] == [*cut, chat._end_id]
    assert tokens.env_mask[: len(cut) + 1] == [1] * len(cut) + [0]


def test_thinking_that_the_template_opened_is_not_run_when_it_is_cut_off():
    chat = ChatFormat(tokenizer_with("qwen3_5_think"))
    cut = said(chat, f"Perhaps <tool_call>{add(1)}</tool_call>")[:-1]
    trace, _ = replay(chat, Counter, "count/1", [cut, said(chat, "</think>" + og.call("submit"))])
    assert trace.reason == "The total is 0."


def test_images_are_left_out():
    chat = ChatFormat(tokenizer_of(SMOLLM))
    parts = [{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {"url": "data:"}}]
    with_image, plain = (
        chat.encode(
            {"messages": [{"role": "user", "content": each}, {"role": "assistant", "content": "No."}]}
        )
        for each in (parts, "Look.")
    )
    assert with_image == plain


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ([], "A row is a dict"),
        ({"messages": [{"role": "user", "content": "Hi."}]}, "no assistant message"),
        ({"messages": [{"role": "assistant", "content": "Hi.", "weight": 0.5}]}, "0 or 1"),
        (
            {
                "messages": [
                    {"role": "assistant", "tool_calls": [{"function": {"name": "a", "arguments": "{"}}]}
                ]
            },
            "cannot be read",
        ),
    ],
)
def test_a_bad_row_is_refused(row, error):
    with pytest.raises(og.InputError, match=error):
        ChatFormat(tokenizer_of(SMOLLM)).encode(json.loads(json.dumps(row)))


def test_a_tokenizer_that_cannot_chat_is_refused():
    tokenizer = copy.deepcopy(tokenizer_of(SMOLLM))
    with pytest.raises(og.InputError, match="full, brief or none"):
        ChatFormat(tokenizer, tool_listing="short")
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}\n{% endfor %}"
    with pytest.raises(og.InputError, match="no token of its own"):
        ChatFormat(tokenizer)
    tokenizer.chat_template = None
    with pytest.raises(og.InputError, match="with a chat template"):
        ChatFormat(tokenizer)
