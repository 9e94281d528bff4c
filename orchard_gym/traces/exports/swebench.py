"""Predictions for SWE-bench's own harness."""

import json
import re
from collections.abc import Iterator

from orchard_gym.core.messages import well_formed
from orchard_gym.traces.exports.selection import LeftOut, Selection
from orchard_gym.traces.format import Trace


def predictions(selection: Selection, *, as_list: bool) -> Iterator[bytes]:
    """The file's pieces, in ASCII: the harness reads it in the locale's encoding."""
    written: set[str] = set()

    def prediction_of(trace: Trace) -> list[dict[str, str]]:
        patch = trace.steps[-1].info.get("patch") if trace.steps else None
        if not isinstance(patch, str):
            raise LeftOut("no_patch")
        if patch != well_formed(patch):  # the harness cannot save it, and a mended one is another patch
            raise LeftOut("not_utf8")
        if trace.task_id in written:
            raise LeftOut("duplicate")
        written.add(trace.task_id)
        # The harness names a folder after it.
        name = re.sub(r"[^\w./-]+", "-", str(trace.agent.get("model") or trace.agent.get("name")))[:100]
        return [{"instance_id": trace.task_id, "model_name_or_path": name, "model_patch": patch}]

    for number, prediction in enumerate(selection.convert(prediction_of)):
        before = ("," if number else "[") if as_list else ""
        yield f"{before}{json.dumps(prediction)}\n".encode()
    if as_list:
        yield b"]\n"
