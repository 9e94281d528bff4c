import pytest

from orchard_gym.core.slips import resembled

FIELDS = ("PASS_TO_PASS", "test_patch", "test_command", "eval_script", "near_misses", "tags", "data")


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *((name, "PASS_TO_PASS") for name in ("p2p", "P2P_tests", "pass2pass", "passToPass", "pass-to-pass")),
        ("test_cmd", "test_command"),
        ("near_miss", "near_misses"),
    ],
)
def test_a_shortened_name_is_a_slip(name, meant):
    assert resembled(name, FIELDS) == meant


def test_other_data_sets_columns_are_no_slips():
    for name in ("PASS_TO_FAIL", "FAIL_TO_FAIL", "test_cmds", "hints_text", "date", "ts", "notes", "", "_"):
        assert resembled(name, FIELDS) is None, name
