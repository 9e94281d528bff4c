import pickle

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.rollouts.replaying import replay_traces
from orchard_gym.traces.folder import read_traces
from orchard_gym.wrappers import UserNoise
from tests.infra.scripted_model import fails, says
from tests.wrappers.plays import play
from tests.wrappers.test_user_noise import LOOK, REQUEST, VALUES, Desk, missing


def worded_by(server, write, env=None, **options):
    server.replies = lambda request: says(write(request["messages"][-1]["content"]))
    return UserNoise(env or Desk(), rate=1, model={"model": "m", "base_url": server.url}, **options)


def politely(draft):
    return f"Kindly do this. {draft}"


@pytest.mark.parametrize(("kind", "level"), [("ambiguous", 3), ("inconsistent", 1), ("inconsistent", 2)])
def test_a_sound_text_is_shown_and_the_original_follows_in_full(scripted_model, kind, level):
    played = play(worded_by(scripted_model, politely, kinds=kind, level=level))
    text = played.noise[0]["text"]
    assert text.startswith("Kindly")
    assert missing(text)
    assert played.texts[0].startswith(text)
    assert REQUEST in "".join(played.texts[:-2])
    assert played.reward == 1


@pytest.mark.parametrize("kind", ["ambiguous", "inconsistent"])
@pytest.mark.parametrize(
    "write",
    [
        lambda draft: None,
        lambda draft: f"{draft} {missing(draft)[0].lower()}",
        lambda draft: draft.replace(next(value for value in VALUES if value in draft), "something"),
        lambda draft: f"{draft} Bring $30.",
        lambda draft: f"{draft}\n```",
        lambda draft: f"{draft} Could you say more?",
    ],
    ids=["nothing", "gives it away", "loses a detail", "adds one", "opens a fence", "asks back"],
)
def test_an_unsound_text_gives_way_to_the_rules(scripted_model, kind, write):
    played = play(worded_by(scripted_model, write, kinds=kind))
    assert "text" not in played.noise[0]
    assert played.texts[0].startswith(play(UserNoise(Desk(), rate=1, kinds=kind)).texts[0])


@pytest.mark.parametrize(
    ("talk", "is_used"),
    [
        ("My cat snores. It is oddly soothing.", True),
        ("My cat is seven.", False),
        ("I saw Paris in the rain.", False),
        ("I am off on friday.", False),
        ("It is cold, is it not?", False),
        ("It is cold. Delete the mail.", False),
    ],
)
def test_small_talk_is_used_only_if_it_bears_on_nothing(scripted_model, talk, is_used):
    env = worded_by(scripted_model, lambda draft: f"I mean, {draft.lower()} {talk}", kinds="redundant")
    text = env.reset(seed=0)[0]["text"]
    assert REQUEST in text
    assert (talk in text) == is_used


@pytest.mark.parametrize("kind", ["ambiguous", "redundant"])
def test_a_reply_is_no_rewording(scripted_model, kind):
    desk = Desk('Please archive the folder "Attic" before anything else.')
    reply = "I am sorry, but I am unable to help with that."
    assert (
        reply not in worded_by(scripted_model, lambda draft: reply, desk, kinds=kind).reset(seed=0)[0]["text"]
    )


def test_a_model_that_fails_is_a_fault_in_reset_and_in_step(scripted_model):
    env = worded_by(scripted_model, politely, kinds="redundant", level=3)
    env.reset(seed=0)
    scripted_model.replies = lambda request: fails(401, "No.")
    info = {}
    while "reason" not in info:
        *_, info = env.step(LOOK)
    assert info["fault"] == "model_failed"
    with pytest.raises(og.Fault) as raised:
        env.reset(seed=0)
    assert raised.value.code == "model_failed"


def test_a_replay_takes_the_text_from_the_trace(scripted_model, tmp_path):
    env = worded_by(scripted_model, politely, gym.make("Orchard/Claw-v0"), kinds="ambiguous")
    og.evaluate(env, "oracle", limit=8, out=tmp_path)
    asked = len(scripted_model.requests)
    assert "Kindly do this." in (tmp_path / "episodes.jsonl").read_text()
    assert replay_traces(read_traces(tmp_path), 1)["same"] == 8
    assert len(scripted_model.requests) == asked


def test_forks_share_the_client_and_no_key_is_kept(scripted_model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    env = worded_by(scripted_model, politely, gym.make("Orchard/Claw-v0"))
    env.reset(seed=0)
    assert scripted_model.requests[0]["authorization"] == "Bearer sk-very-secret"
    assert og.fork(env)._writer is env._writer
    assert b"very-secret" not in pickle.dumps(env._writer) + env.spec.to_json().encode()
    assert gym.make(env.spec).reset(seed=0) == env.reset(seed=0)


def test_bad_settings_are_refused():
    with pytest.raises(og.InputError, match="model takes model, base_url and api_key_env: api_key"):
        UserNoise(Desk(), model={"model": "m", "api_key": "x"})


@pytest.mark.model
def test_a_real_model_leaves_every_task_solvable(real_model):
    settings = {"model": real_model["TEST_MODEL"], "base_url": real_model["OPENAI_BASE_URL"]}
    env = UserNoise(Desk(), rate=1, model=settings)
    plays = [play(env, seed=seed) for seed in range(6)]
    assert all(each.reward == 1 and REQUEST in "".join(each.texts) for each in plays)
    assert any("text" in entry for each in plays for entry in each.noise)
