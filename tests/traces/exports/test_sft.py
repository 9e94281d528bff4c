import base64
import itertools
import json

import datasets
import pytest
import transformers
import trl

import orchard_gym as og
from tests.helpers import Counter, Screen, add
from tests.infra.scripted_model import fails, says
from tests.traces.exports.runs import PICTURE, PNG, asks, branching, exported, harness, said, won
from tests.training.language_models import tiny_model, tokenizer_with
from tests.training.plays import GUI_TASK, SUBMIT, play

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def load(folder, **options):
    files, cache = str(folder / "out.jsonl"), str(folder / "cache")
    return datasets.load_dataset("json", data_files=files, cache_dir=cache, split="train", **options)


def train(folder, model, processor, **options):
    """The trained text of each row, after a step that changed the model."""
    options |= {"max_steps": 1, "per_device_train_batch_size": 1, "max_length": None, "learning_rate": 0.1}
    config = trl.SFTConfig(folder / "model", use_cpu=True, bf16=False, save_strategy="no", **options)
    trainer = trl.SFTTrainer(model, config, train_dataset=load(folder), processing_class=processor)
    before = model.get_output_embeddings().weight.clone()
    assert trainer.train().training_loss > 0 and not model.get_output_embeddings().weight.equal(before)
    batches = [trainer.data_collator([row]) for row in trainer.train_dataset]
    return [processor.decode(batch["labels"][batch["labels"] != -100]) for batch in batches], batches


def react(env, server, replies, **model_args):
    server.replies = replies
    return play(env, "react", model="m", base_url=server.url, model_args=model_args)


def texts(messages):
    """What a model reads in them, whichever way it is written."""
    for message in messages:
        content = message["content"] or ""
        parts = content if isinstance(content, list) else [{"text": content}]
        yield message["role"], "\n".join(part.get("text", "<image>") for part in parts)


@pytest.mark.parametrize("flags", [[], ["--row-per-reply"]])
def test_datasets_loads_mixed_tools_and_arguments_intact(tmp_path, flags):
    arguments = {"when": "2024-10-15 10:00:00", "amount": "2", "deep": [1, "a", {"b": None}], "é": 0.5}
    chat = [said("user", "1"), asks("a", json.dumps(arguments)), said("tool", "null", tool_call_id="a")]
    plain = harness([said("user", "Hello \ud800\u2028\0"), said("assistant", "{}"), {}])
    mixed = harness([*chat[:2], {}], [*chat, said("assistant", "true"), {}])
    rows, _ = exported(tmp_path, "sft", [plain] * 8 + [mixed, won(), won()], *flags)
    assert json.dumps(arguments) in json.dumps(rows) and len({row["tools"] for row in rows}) == 2
    # In small chunks, as a large file is read: the first holds no call.
    assert list(load(tmp_path, chunksize=1000)) == rows


def test_numbers_that_datasets_cannot_keep_are_reported(tmp_path):
    traces = [harness([said("user", "Go."), asks("a", f'{{"x": {x}}}'), {}]) for x in (0.3, 10**30)]
    _, report = exported(tmp_path, "sft", traces)
    assert report["left_out"] == {"huge_number": 1} and "--calls-as-text" in report["notes"][0]
    exported(tmp_path, "sft", traces, "--calls-as-text")
    calls = [row["messages"][-1]["content"] for row in load(tmp_path)]
    assert '{"x": 0.3}' in calls[0] and str(10**30) in calls[1]


def test_trl_trains_on_the_actions_alone(tmp_path):
    [row], _ = exported(tmp_path, "sft", [won()])
    assert [each["role"] for each in row["messages"]] == ["system", "user", "assistant", "tool", "assistant"]
    [text], [batch] = train(tmp_path, tiny_model(), tokenizer_with("qwen2_5"), assistant_only_loss=True)
    calls = ['{"name": "add", "arguments": {"amount": 2}}', '{"name": "submit", "arguments": {}}']
    assert text.split() == "".join(f"<tool_call> {call} </tool_call><|im_end|> " for call in calls).split()
    assert "Add to the total." in tokenizer_with("qwen2_5").decode(batch["input_ids"][0])


@pytest.mark.parametrize(
    ("flags", "template", "trained"),
    [
        ([], "qwen2_5", [["FIRST", "SECOND"], ["REWRITTEN"], ["HELPER"]]),
        (
            ["--row-per-reply", "--calls-as-text"],
            "smollm2",
            [["FIRST"], ["SECOND"], ["REWRITTEN"], ["HELPER"]],
        ),
    ],
)
def test_trl_trains_each_of_a_harnesses_replies_once(tmp_path, flags, template, trained):
    exported(tmp_path, "sft", [branching()], *flags)
    found, _ = train(tmp_path, tiny_model(), tokenizer_with(template), assistant_only_loss=not flags)
    words = ["SHOWN", "FIRST", "RESULT", "SECOND", "(cut)", "REWRITTEN", "HELPER", "task", "brief"]
    assert sorted([word for word in words if word in text] for text in found) == sorted(trained)


def test_a_flawed_reply_is_context_only(tmp_path):
    chat = [said("user", "Go."), asks("a", "{broken"), said("tool", "Error", tool_call_id="a")]
    cut = [*chat, said("assistant", "I wa")]
    outside = harness(
        [*chat[:2], {}],
        [*cut, {"finish_reason": "length"}],
        [*cut, said("user", "On."), said("assistant", "Done."), {}],
    )
    inside = play(Counter(), [add(1), "No call.", add(1), SUBMIT])
    rows, report = exported(tmp_path, "sft", [outside, inside])
    assert report["replies_left_out"] == {"malformed": 2, "cut_short": 1}
    assert [(len(row["prompt"]), len(row["completion"])) for row in rows] == [(5, 1), (2, 1), (6, 3)]
    assert "{broken" in rows[0]["prompt"][1]["content"] and rows[2]["prompt"][4]["content"] == "No call."


def test_a_row_holds_only_the_turns_that_react_kept(tmp_path, scripted_model):
    turns = [says(f"Turn {number}.", [("echo", json.dumps({"text": f"E{number}"}))]) for number in range(5)]
    full = fails(400, "maximum context length")
    ending = says("Last.", [("add", '{"amount": 2}'), ("submit", "{}")])
    trace = react(Counter(), scripted_model, [*turns[:3], full, *turns[3:], full, ending])
    sent = [list(texts(request["messages"])) for request in scripted_model.requests]
    del sent[6], sent[3]
    rows, _ = exported(tmp_path, "sft", [trace], "--row-per-reply")
    assert [list(texts(row["prompt"])) for row in rows] == sent
    rows, _ = exported(tmp_path, "sft", [trace])
    assert [list(texts(row["prompt"])) for row in rows] == [sent[0], sent[3], sent[5]]
    assert [len(row["completion"]) for row in rows] == [5, 3, 1]


def test_a_row_holds_the_screenshots_that_react_sent(tmp_path, scripted_model):
    replies = [says(f"<tool_call>{call}</tool_call>") for call in (add(1), add(3), add(-2), SUBMIT)]
    trace = react(Screen(), scripted_model, replies, tool_calls="text", max_images=2)
    rows, _ = exported(tmp_path, "sft", [trace])
    for row, request in zip(rows, scripted_model.requests, strict=True):
        assert list(texts(row["prompt"])) == list(texts(request["messages"]))
        parts = [each["content"] for each in request["messages"] if isinstance(each["content"], list)]
        urls = [part["image_url"]["url"] for part in itertools.chain(*parts) if "image_url" in part]
        assert row["images"] == urls
    [row], _ = exported(tmp_path, "sft", [play(Screen(), [add(2), SUBMIT])], "--max-images", 0)
    assert "images" not in row and len(row["messages"]) == 5


def test_trl_trains_a_vision_model(tmp_path):
    rows, _ = exported(tmp_path, "sft", [branching([PICTURE]), play(Screen(), [add(2), SUBMIT])])
    assert rows[0]["images"] == [f"data:image/png;base64,{base64.b64encode(PNG).decode()}"]
    small = {
        "size": {"longest_edge": 64},
        "max_image_size": {"longest_edge": 64},
        "do_image_splitting": False,
    }
    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM, image_seq_len=1, **small)
    config = transformers.AutoConfig.from_pretrained(SMOLVLM)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    config.text_config.update(sizes | {"num_key_value_heads": 1, "head_dim": 8})
    config.vision_config.update(sizes | {"image_size": 64})
    model = transformers.AutoModelForImageTextToText.from_config(config).float()
    found, batches = train(tmp_path, model, processor)
    assert [batch["pixel_values"].shape[1] for batch in batches if "pixel_values" in batch] == [1, 1, 2]
    assert found[0].split() == ["SECOND<end_of_utterance>"]
    assert found[-1].strip() == f"<tool_call>{SUBMIT}</tool_call><end_of_utterance>"
    assert "Add to the total." in processor.decode(batches[-1]["input_ids"][0])


@pytest.mark.parametrize("url", ["private.png", "images/../private.png"])
def test_a_trainer_is_never_sent_to_an_address_that_a_harness_chose(tmp_path, url):
    elsewhere = branching([{"type": "image_url", "image_url": {"url": url}}])
    rows, report = exported(tmp_path, "sft", [won(), elsewhere])
    assert report["left_out"] == {"unsupported_content": 1} and url not in json.dumps(rows)


def test_each_role_has_its_own_view(tmp_path):
    [trace] = og.collect("Orchard/GUI-Guide-v0", "oracle", [GUI_TASK])
    rows, _ = exported(tmp_path, "sft", [trace])
    assert {(row["role"], bool(row["images"])) for row in rows} == {("guide", False), ("operator", True)}
    assert len(rows) == len(trace.steps)
    trace.agent["roles"] = {"guide": "rules"}
    assert {row["role"] for row in exported(tmp_path, "sft", [trace])[0]} == {"operator"}
