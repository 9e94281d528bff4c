import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchard_gym.envs.claw.verifier.mentions import Text
from orchard_gym.wrappers import UserNoise
from orchard_gym.wrappers.user_noise import chatter
from orchard_gym.wrappers.user_noise.asking import is_question
from orchard_gym.wrappers.user_noise.details import find_details
from orchard_gym.wrappers.user_noise.mistakes import mistake
from orchard_gym.wrappers.user_noise.vagueness import ALL_PHRASES
from tests.wrappers.plays import play
from tests.wrappers.test_user_noise import Desk

SAMPLES = {
    "quote": '"Leaving do"',
    "code": "`parse(x)`",
    "name": "Zoë Huang",
    "date": "Sunday 25 May",
    "time": "2:15 pm",
    "amount": "$1,250.50",
    "share": "80%",
    "number": "12",
    "id": "SO-48712",
    "phone": "+15557661903",
    "email": "ann.lee@example.com",
    "address": "96 Fern Lane",
    "path": "/Documents/Attic",
    "link": "https://example.com/a",
}
PIECES = [
    *SAMPLES.values(),
    *" \n\t\"`'(.,:0",
    "```",
    "\n```\n",
    "\n\n",
    " to ",
    "00:00",
    "99 pm",
    "0%",
    "39 May",
]
prompts = st.lists(st.sampled_from([*PIECES, *[" "] * 20]) | st.text(max_size=4), max_size=30).map("".join)


@pytest.mark.parametrize(("kind", "value"), SAMPLES.items())
def test_a_detail_is_found_whole_and_can_be_got_wrong(kind, value):
    text = f"Send it to {value}, and then to {value}."
    [detail] = find_details(text)
    assert (detail.kind, detail.text, len(detail.places)) == (kind, value, 2)
    swap = mistake(text, [detail], random.Random(0))
    [wrong] = find_details(f"Send it to {swap.shown}.")
    assert (wrong.kind, wrong.text) == (kind, swap.shown)
    assert wrong.text != value


@pytest.mark.parametrize(
    "text",
    [
        "It fails on v1.2.3, 1.2.3, 2-hour, x=5 and a[3].",
        "See\n\n    total = 5\n\nand\n>>> f(1, 2 )",
        "1. first\n2. second",
        "Open it:\n```\nretry 5 times",
        "the `a 5 b`s and ``a ` 6 b`` here",
    ],
)
def test_code_markup_and_parts_of_tokens_are_no_details(text):
    assert find_details(text) == []


def test_an_example_goes_whole_and_a_value_that_it_holds_stays():
    block = "````python\n```\nretry(5)\n````"
    env = UserNoise(Desk(f"It stops after 5 tries:\n\n{block}\n\nthanks"), rate=1, level=3, kinds="ambiguous")
    played = play(env)
    assert re.fullmatch(r"It stops after 5 tries:\n\n\([^`]+\)\n\nthanks", played.texts[0])
    assert block in played.texts[1]


@given(prompts, st.integers(0, 99))
def test_the_answers_give_back_the_original(body, seed):
    prompt = f"Do {body} ok"
    played = play(UserNoise(Desk(prompt), rate=1, level=3, kinds="ambiguous"), seed=seed)
    text, answers = played.texts[0], "\n\n".join(played.texts[1:-2]) + "\n\nBy "
    meanings = re.findall(
        r'(?:[Bb]y|wrote) "([^"]+)"(?: I mean |:\n\n)(.*?)(?=\n\n(?:By |Each time, by |This belongs))',
        answers,
        re.S,
    )
    for phrase, value in meanings:
        text = re.sub(re.escape(phrase), lambda _, value=value: value, text, flags=re.IGNORECASE)
    assert (text, played.reward, bool(meanings)) == (prompt, 1, bool(played.noise))


@given(prompts, st.integers(0, 99), st.integers(1, 3))
def test_any_prompt_can_be_played(body, seed, level):
    env = UserNoise(Desk(f"Do {body}"), rate=1, level=level, kinds=["inconsistent", "redundant"])
    assert play(env, seed=seed).reward == 1


@pytest.mark.parametrize(
    "piece", ['"a ', "`", "“ ", "(1", "Aa ", "/a", "a.", "```\n", "\n ", "<", "](", "'a "]
)
def test_100_kb_of_anything_is_read(piece):
    """With a pattern that backtracks, this would not end."""
    env = UserNoise(Desk("Add 77 and " + piece * (100_000 // len(piece))), rate=1, level=3, kinds="ambiguous")
    assert play(env).noise


def test_no_vague_phrase_holds_another():
    assert [(a, b) for a in ALL_PHRASES for b in ALL_PHRASES if a is not b and a.lower() in b.lower()] == []


def test_small_talk_is_varied_and_holds_nothing_that_a_verifier_reads():
    rng, said = random.Random(0), set()
    for _ in range(600):
        before, after = chatter.around(3, rng, may_follow=True)
        said |= {*before, *after, chatter.unprompted(rng)}
    assert len(said) > 400
    for sentence in said:
        text = Text(sentence)
        assert not (text.numbers or text.dates or text.times or text.weekdays), sentence
        assert not (is_question(sentence) or find_details(sentence)), sentence
