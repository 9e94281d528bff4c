import contextlib

import pytest

import orchard_gym as og
from orchard_gym.envs.swe.making.journal import Journal

LINES = b'{"version": 1, "seed": 0}\n{"key": "a", "value": 1}\n'


@pytest.mark.parametrize(
    "saved",
    [
        LINES.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n"),
        LINES.strip(),
        LINES + b'{"key": "b", "val',
    ],
)
def test_a_journal_resumes_however_it_was_saved(tmp_path, saved):
    (path := tmp_path / "journal").write_bytes(saved)
    with contextlib.closing(Journal(path, {"seed": 0})) as journal:
        journal.put("b", 2)
    with contextlib.closing(Journal(path, {"seed": 0})) as journal:
        assert (journal.get("a"), journal.get("b")) == (1, 2)


@pytest.mark.parametrize(("saved", "line"), [(b"My notes", 1), (LINES + b"[]\n", 3)])
def test_another_file_is_named_and_kept(tmp_path, saved, line):
    (path := tmp_path / "journal").write_bytes(saved)
    with pytest.raises(og.InputError, match=f"journal is no journal of `tasks make`: line {line} "):
        Journal(path, {"seed": 0})
    assert path.read_bytes() == saved


def test_a_journal_has_one_writer_and_a_refusal_frees_it(tmp_path):
    (path := tmp_path / "journal").write_bytes(LINES)
    with pytest.raises(og.InputError, match="different run") as refused:  # which keeps the object alive
        Journal(path, {"seed": 1})
    assert "its seed is 0" in str(refused.value)
    with contextlib.closing(Journal(path, {"seed": 0})):
        assert (tmp_path / ".journal.lock").exists()
        with pytest.raises(og.InputError, match="Another command is writing to"):
            Journal(path, {"seed": 0})
