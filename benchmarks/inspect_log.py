"""Write a run's episodes as one Inspect log, for viewer.py. It runs where Inspect is installed.

python benchmarks/inspect_log.py EPISODES LOG
"""

import json
import sys

from inspect_ai.log import EvalConfig, EvalDataset, EvalLog, EvalSample, EvalSpec, write_eval_log
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser
from inspect_ai.scorer import Score


def sample(trace):
    messages = []
    for seen in (trace["start"], *trace["steps"]):
        messages += [ChatMessageAssistant(content=seen["action"])] if "action" in seen else []
        messages += [ChatMessageUser(content=message["content"]) for message in seen["messages"]]
    return EvalSample(
        id=trace["task_id"],
        epoch=trace["repeat"] + 1,
        input=messages[0].content,
        target="",
        messages=messages,
        scores={"reward": Score(value=trace["reward"], explanation=trace["reason"])},
    )


with open(sys.argv[1]) as file:
    samples = [sample(json.loads(line)) for line in file]
config = EvalConfig(epochs=samples[-1].epoch)
spec = EvalSpec(
    created="2026-01-01T00:00:00Z", task="claw", model="none", dataset=EvalDataset(), config=config
)
write_eval_log(EvalLog(status="success", eval=spec, samples=samples), sys.argv[2])
