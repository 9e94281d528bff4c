import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.conftest import INFRA
from tests.docs.pages import PAGES, blocks_in, blocks_of, name_of
from tests.docs.running import MODEL_URL, SHELL, Reader

_FIXTURES = {"docker": "engine", "kubernetes": "cluster", "apptainer": "apptainer"}
_NOWHERE = "http://127.0.0.1:9"


def readings(blocks):
    """For each marker, the blocks that need it and the plain ones before them. `None` has all plain ones."""
    needs = []
    for block in blocks:
        needs.append(needs[-1] if needs and block.language == "text" else block.options.get("needs"))
    for need in dict.fromkeys(needs):
        end = len(needs) - needs[::-1].index(need)
        yield need, [block for block, own in zip(blocks[:end], needs, strict=False) if own in (None, need)]


def cases():
    for page in PAGES:
        for need, blocks in readings(blocks_of(page)):
            marks = [getattr(pytest.mark, need)] if need else []
            yield pytest.param(need, blocks, marks=marks, id=f"{name_of(page)}-{need or 'plain'}")


def keep_ray_to_loopback(reader):
    isolated = ["bash", INFRA / "loopback-only.sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("Ray's tests need a network namespace, and iproute2")
    reader.shell = [*isolated, *SHELL]


def offer_verifiers(reader):
    if not (python := os.environ.get("ORCHARD_TEST_VERIFIERS")):
        pytest.skip("ORCHARD_TEST_VERIFIERS is not set")
    variables = {name: value for name, value in reader.variables.items() if not name.startswith("PRIME_")}
    variables |= {f"{kind}_proxy": _NOWHERE for kind in ("http", "https", "all")}
    variables |= {f"PRIME_{name}_URL": _NOWHERE for name in ("API_BASE", "BASE", "INFERENCE", "TRACES")}
    variables |= {"no_proxy": "127.0.0.1,localhost", "HF_HUB_OFFLINE": "1", "PRIME_RUNS_MODE": "disabled"}
    reader.variables = variables | {"PATH": f"{Path(python).parent}:{variables['PATH']}"}


@pytest.mark.slow
@pytest.mark.parametrize(("need", "blocks"), list(cases()))
def test_a_pages_blocks_run_as_written(need, blocks, request, tmp_path):
    if need in _FIXTURES:
        request.getfixturevalue(_FIXTURES[need])
    for name in {block.options["data"] for block in blocks if "data" in block.options}:
        shutil.copytree(request.getfixturevalue("outside_data") / name, tmp_path / name)
    with Reader(tmp_path) as reader:
        if need == "ray":
            keep_ray_to_loopback(reader)
        if need == "verifiers":
            offer_verifiers(reader)
        for block in blocks:
            reader.follow(block)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_each_saved_file_is_used_and_ray_starts_only_on_loopback(page):
    blocks = blocks_of(page)
    for place, block in enumerate(blocks):
        if title := block.options.get("title"):
            name = re.escape(Path(title).parts[0].removesuffix(".py"))
            is_used = any(re.search(rf"\b{name}\b", later.code) for later in blocks[place + 1 :])
            assert is_used, f"No block after {block.place} uses {title}"
        if re.search(r"\bray\b", block.code):
            assert block.options.get("needs") == "ray", block.place


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("```yaml\na: 1\n```", "cannot be run"),
        ("```\nls\n```", "cannot be run"),
        ("    indented", "cannot be run"),
        ("```sh skip\ntrue\n```", "unknown option"),
        ("```sh\nfalse | cat\ntrue\n```", "failed"),
        ("```python\n1 / 0\n```", "ZeroDivisionError"),
        ("```python\nprint(1)  # 2\n```", "did not print"),
        ("```python\nprint(1)  # 2\nprint(2)  # 1\n```", "did not print"),
        ("```sh\necho 1\n```\n```text\n2\n```", "not what was printed"),
        ("```text\n2\n```", "follows no block"),
        ("```sh serves\necho --port 7420\n```", "ended"),
        (f"```sh\necho {MODEL_URL}\n```", "never asked its model"),
        ("""```sh\necho '{"fault": "x", "reason": "y"}' > episodes.jsonl\n```""", "had faults"),
    ],
)
def test_a_wrong_block_fails(text, problem, tmp_path):
    with pytest.raises(AssertionError, match=problem), Reader(tmp_path) as reader:
        for block in blocks_in(text, "page"):
            reader.follow(block)
