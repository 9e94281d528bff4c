import json

import pytest

import orchard_gym as og
from orchard_gym.rollouts.metrics import compare
from orchard_gym.wrappers.presets import layers_for
from tests.helpers import Counter, Screen, add, cli, read_rows


def blind(obs, info):
    """Adds the target once, and never looks at what came of it."""
    return add(int(info["task_id"][-1])) if info["messages"][0]["role"] == "user" else og.call("submit")


def test_the_same_episodes_are_played_clean_and_noisy(tmp_path):
    summary = og.evaluate(Counter, blind, noise="failure:0.5", repeats=10, out=tmp_path)
    noisy, clean = (read_rows(folder / "episodes.jsonl") for folder in (tmp_path, tmp_path / "clean"))
    assert [(t["task_id"], t["seed"]) for t in noisy] == [(t["task_id"], t["seed"]) for t in clean]
    assert not clean[0]["env"]["wrappers"]
    assert noisy[0]["env"]["wrappers"] == [
        {
            "entry_point": "orchard_gym.wrappers:ToolNoise",
            "kwargs": {"rate": 0.5, "kinds": ["failure"], "level": 1},
        }
    ]
    lost, noise = sum(not trace["is_success"] for trace in noisy), summary["noise"]
    assert 10 < lost < 30 and noise["injections"] == {"tool.failure": lost}
    assert (noise["clean_success_rate"], noise["noisy_success_rate"]) == (1, summary["success_rate"])
    assert noise["gap_interval"][0] < noise["gap"] == pytest.approx(lost / 40)
    assert json.loads((tmp_path / "summary.json").read_text()) == summary
    assert json.loads((tmp_path / "clean" / "summary.json").read_text()) == noise["clean"]


def test_both_halves_resume_and_other_noise_is_refused(tmp_path):
    first = og.evaluate(Counter, blind, noise="failure:0.5", out=tmp_path)
    file = tmp_path / "clean" / "episodes.jsonl"
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:2]))
    noisy = (tmp_path / "episodes.jsonl").read_text()
    again = og.evaluate(Counter, blind, noise="failure:0.5", out=tmp_path)
    assert (tmp_path / "episodes.jsonl").read_text() == noisy and len(read_rows(file)) == 4
    assert again["noise"]["gap"] == first["noise"]["gap"]
    for noise in ("failure:0.6", None):
        with pytest.raises(og.InputError, match="holds a different run"):
            og.evaluate(Counter, blind, noise=noise, out=tmp_path)


def test_the_gaps_interval_is_newcombes():
    """His paper's first example: 56 of 70 against 48 of 80."""
    first = {"success_rate": 56 / 70, "confidence_interval": [0.6918, 0.8770]}
    second = {"success_rate": 48 / 80, "confidence_interval": [0.4905, 0.7004]}
    assert compare(first, second, [])["gap_interval"] == pytest.approx([0.0524, 0.3339], abs=2e-4)
    assert compare(first, {"success_rate": None}, [])["gap"] is None


@pytest.mark.parametrize(
    ("env", "noise", "expected"),
    [
        (Counter, "heavy", ["UserNoise 1.0 3", "ToolNoise 0.3 3", "ApiDrift 0.5 3"]),
        (Screen, "light", ["ScreenNoise 0.1 1", "UserNoise 0.3 1", "ToolNoise 0.1 1", "ApiDrift 0.1 1"]),
        (Counter, "gaia2", ["ToolNoise 0.1 1 failure", "ApiDrift 1.0 2 names descriptions"]),
        (Counter, "redundant:1:2", ["UserNoise 1.0 2 redundant", "ToolNoise 1.0 2 redundant"]),
        (
            Counter,
            ["user.redundant:0", "tool:1, names:1"],
            ["UserNoise 0.0 1 redundant", "ToolNoise 1.0 1", "ApiDrift 1.0 1 names"],
        ),
    ],
)
def test_names(env, noise, expected):
    assert expected == [
        " ".join([kind.__name__, str(options["rate"]), str(options["level"]), *(options["kinds"] or ())])
        for kind, options in layers_for(env(), noise)
    ]


@pytest.mark.parametrize(
    ("noise", "problem"),
    [
        ("loud", "no noise 'loud'. Use a preset .*failure"),
        ("", "no noise ''"),
        ([], "a name or a list"),
        (0.5, "a name or a list"),
        ("failure:often", "NAME:RATE"),
        ("failure:1:1:1", "NAME:RATE"),
        ("failure:2", "rate"),
        ("heavy:0.5", "takes no rate"),
        ("popup", "ScreenNoise makes no sense for Counter"),
        ("user.failure", "no noise"),
    ],
)
def test_bad_names_are_refused_before_anything_is_written(noise, problem, tmp_path):
    with pytest.raises(og.InputError, match=problem):
        og.evaluate(Counter, "oracle", noise=noise, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


class Humming(Counter):
    def __init__(self, *, noise=0, **options):
        super().__init__(**options)
        self.noise = noise

    def verify(self, task):
        return og.Verdict(self.noise == 7)


def test_an_env_keeps_its_own_argument_called_noise():
    assert og.evaluate(Humming, "noop", noise=7)["success_rate"] == 1
    command = ("eval", f"{__name__}:Humming", "--agent", "noop", "--json")
    assert json.loads(cli(*command, "--env-arg", "noise=7").stdout)["success_rate"] == 1
    assert "noise" in json.loads(cli(*command, "--noise", "failure").stdout)


def test_the_command_shows_both_and_the_run_replays(tmp_path):
    done = cli("eval", "claw", "--agent", "oracle", "--limit", 5, "--noise", "heavy", "--out", tmp_path)
    rows = [line.split() for line in done.stdout.splitlines()]
    assert rows[0][-3:] == ["Clean", "Noisy", "Gap"] and rows[2][-3:] == ["100.0%", "100.0%", "0.0%"]
    assert all(f" {source}." in done.stdout for source in ("tool", "user", "event", "drift"))
    assert json.loads(cli("replay", tmp_path, "--json").stdout)["same"] == 5
