"""A limit on file size stops a write halfway, as a full disk does. The soak fills a real one."""

import os
import resource

import pytest

import orchard_gym as og
from tests.helpers import Counter, cli


def evaluate_with_room_for(size, out):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # or Python would keep cut-off .pyc files
    command = ["eval", "tests.helpers:Counter", "--agent", "oracle", "--out", out]
    return cli(*command, preexec_fn=limit, env=variables)


@pytest.mark.parametrize(("share", "name", "kept"), [(0.6, "episodes.jsonl", 2), (0.001, "run.json", 0)])
def test_a_failed_write_is_named_and_leaves_nothing_half_done(tmp_path, share, name, kept):
    og.evaluate(Counter, "oracle", out=tmp_path / "whole")
    out, size = tmp_path / "cut", (tmp_path / "whole/episodes.jsonl").stat().st_size
    result = evaluate_with_room_for(int(size * share), out)
    assert result.returncode == 1
    assert f"File too large: '{out / name}'" in result.stderr
    assert not list(out.glob(".*.part"))
    lines = (out / name).read_bytes().splitlines(keepends=True) if kept else []
    assert [line[-2:] for line in lines] == [b"}\n"] * kept
    assert og.evaluate(Counter, "oracle", out=out)["successes"] == 4
