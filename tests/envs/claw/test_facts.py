"""Free text against its facts: fair wordings pass, and wrong, negated, hedged or stuffed ones fail."""

import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchard_gym.envs.claw.app import adapter
from orchard_gym.envs.claw.mobile.values import (
    ACCEPTS,
    CANCELLED,
    DECLINES,
    Clock,
    Day,
    at,
    day_in,
    number,
    on,
    only,
    phone,
    place,
    says,
    time_in,
)
from orchard_gym.envs.claw.verifier.facts import Fact, Facts, problem_with
from tests.envs.claw.scenarios import START, Scenarios, answer, ask

TUESDAY, LATER = Day(2025, 3, 4), Day(2025, 3, 21)  # it is Monday 3 March
MEETING = says(on(TUESDAY, START), at(Clock(14)), may=[at(Clock(15))])

# Facts, texts that must pass, and texts that must fail. Texts are split by " | ".
TABLE = {
    "a count": (
        says(number(15)),
        "15 | 15. | **15** | `15` | _15_ | Answer: 15 | The answer is fifteen. | 15.0 | - 15 | (15)"
        " | 15. That is all of them. | You have **15** unread emails as of 3 March, 09:00."
        " | It is 15, not 16. | 15 (previously 12) | There are 15 in March 2025. | １５"
        " | 15 emails. Let me know which one you want. | 15 emails:\n1. Rent\n2. Gas\n3. Tax"
        " | The count went up from 12 to 15. | 15, and none of them is urgent. | These 15 may be spam."
        " | Hi Mia,\n\nI count 15.\n\nBest,\nYour assistant | The count stands at 15.",
        "1.5 | -15 | **-15** | $-15 | minus 15 | 15% | 15 percent | fifteen percent | 150 | 115 | 15.5 | 0.15"
        " | 15,000 | 15k | 15 million | fifteen hundred | 15 and a half | not 15 | It isn't **15**."
        " | 3, 15, 3175 | either 15 or else 3175"
        " | 15 or 16 | 15 or 2,000 | 14, 15, 16 | 15-20 | between 10 and 15 | more than 15 | at least 15"
        " | 15+ | 15 or more | 15 is wrong. | 15, but it might be 16 | 15 March | 15:00 | the 15th | B15"
        " | anna15@example.com | Originally 15, now 12 | It changed from 15 to 12. | I do not know."
        " | 1\u200b4, 15 | 15 or sixteen",
    ),
    "one": (
        says(number(1), may=[number(7)]),
        "1 | One. | Just one. | Only once. | You have one meeting in the next 7 days. | A single order."
        " | There is one order, for $45.50. | No, just one. | One meeting, with no guests.",
        "Which one do you mean? | One moment, please. | No one. | I'll say once I know. | one hundred"
        " | twenty-one | none or one | There are none. There is one. | The one I found costs 500. | 1 or 7",
    ),
    "zero": (
        says(number(0)),
        "0 | Zero. | None. | You have no meetings that day. | Nobody. | You had no orders in 2024. | $0.00",
        "I have no idea. | No problem! | 0.004 | 10 | No, there are 40. | one",
    ),
    "a sum": (
        says(number(1250)),
        "$1,250 | $1250.00 | 1,250 dollars | USD 1250 | **$1,250.00** | $1,250 over 3 orders | $1.25k"
        " | one thousand two hundred and fifty | twelve hundred fifty | You spent $1,250 in 2025."
        " | $1,250 (corrected from $980) | $1,250, up from $980"
        " | The original quote was $980; it is now $1,250."
        " | $980 → $1,250 | $1,250 (was $980)",
        "$1,205 | $125 | $12.50 | $1,250.50 | $980 or $1,250 | $980, $1,250, $1,400 | under $1,250"
        " | $1,250 → $980",
    ),
    "a share": (
        says(Fact(number=12.5, percent=True)),
        "12.5% | 12.5 % | 12,5% | 12.5 percent | **12.5**% | 12.5 | twelve and a half per cent",
        "125% | 12% | 1.25% | -12.5%",
    ),
    "a far day": (
        says(on(LATER, START)),
        "21 March | March 21 | March 21st, 2025 | Friday, the 21st of March | Fri 21 Mar | Mar. 21"
        " | 2025-03-21 | 2025‑03‑21 | 21/03/2025 | 3/21/2025 | 3/21/25"
        " | 21.03.2025 | 21-03-2025 | 21-Mar-2025"
        " | 3/21 | on the 21st | Friday 21st | March twenty-first | the twenty-first of March"
        " | **21** March | __March 21__ | 21 March 2-3 pm | On 21 March 3 people come."
        " | 21 March, for the 2nd meeting | 21 March; we are open 24/7 | 21 March, not 14 March"
        " | Moved from Friday 14 March to Friday 21 March. | It's now 21 March instead of Tuesday, March 4."
        " | Rescheduled to March 21 from March 14.",
        "Friday | 12 March | 21 May | 21 March 2024 | Thursday 21 March | the 21st floor | March 2021"
        " | 20 or 21 March | March 21 or 22 | 20-21 March | 14 March, 21 March, 28 March | not on 21 March"
        " | not on Friday, 21 March | Moved from 21 March to 28 March. | tomorrow or 21 March",
    ),
    "a meeting": (
        MEETING,
        "Tuesday at 14:00 | tomorrow at 2 pm | Tue at 2PM | 4 March, 2:00 p.m. | March 4 at 2"
        " | 2025-03-04 14:00:00 | 2025-03-04T14:00:00+00:00 | Tuesday, 14h00 | Tuesday at 14.00"
        " | Tuesday at two o'clock | Tuesday, two in the afternoon | Tuesday at two pm | Tuesday 2\u202fPM"
        " | Tuesday 2–3 pm | Tuesday from 2 to 3 p.m. | Tuesday 14:00-15:00 | Tuesday between 2 and 3pm"
        " | Tuesday, 2 pm / 14:00 | Why not Tuesday at 2 pm? | Don't forget: Tuesday at 2 pm."
        " | Hi Åsa,\n\n- **Date:** Tuesday, March 4, 2025\n- **Time:** 2:00 PM – 3:00 PM\n\nBest,\nMia"
        " | Tuesday at 2 pm at 12 Baker Street | I moved it from 10:00 to 14:00 on Tuesday."
        " | Our call has been rescheduled from Monday, March 3 at 9:30 a.m. to Tuesday, March 4 at 2 p.m."
        " | Tuesday at 14:00 instead of Thursday 6 March at 10:00-11:00."
        " | Tuesday at 2 pm (originally scheduled for Monday at 9 am) | Moved to Tuesday, from 2 to 3 pm.",
        "Tuesday | 14:00 | Tuesday at 2 am | Tuesday at 02:00 | Tuesday at 2:30 pm | Wednesday at 2 pm"
        " | Tuesday at 2 in the morning | Tuesday at half past two | Tuesday at two thirty | Tuesday 1-2 pm"
        " | Tuesday from 1 to 2 pm | Tuesday at 2 or 3 pm"
        " | Tuesday at 14:00 or 15:00 | Tuesday at 1, at 2, at 4"
        " | Tuesday at 2 Baker Street | today or tomorrow at 2 pm | Tuesday or Wednesday at 2 pm"
        " | It is not on Tuesday 4 March at 14:00. | Tuesday, but not at 2 pm"
        " | Tuesday: moved from 14:00 to 15:00. | Moved to Tuesday, from 1 to 2 pm.",
    ),
    "odd times": (
        says(at(Clock(15, 45))),
        "15:45 | 3:45 | 3.45pm | quarter to four | three forty-five in the afternoon",
        "3:45 am | 03:45 | quarter past four | 15:54",
    ),
    "noon": (says(at(Clock(12))), "noon | 12 noon | 12 pm | midday | 12:00", "12 am | midnight | afternoon"),
    "old and new": (
        says(at(Clock(10)), at(Clock(14))),
        "Moved from 10:00 to 14:00. | It was at 10 am and is now at 2 pm.",
        "Moved to 14:00. | Moved from 11:00 to 14:00.",
    ),
    "a name": (
        only("Åsa Lindström", ["Åsa Lindström", "Åsa Lind", "Tom O'Brien"]),
        "Åsa Lindström | ASA LINDSTROM | It's **Åsa Lindström**."
        " | Åsa Lindström's flat | Åsa\u00a0Lindström’s"
        " | Åsa Lindström, not Tom O’Brien | Åsa Lindström rather than Åsa Lind",
        "Åsa | Åsa Lind | Åsa Lindströmer | Åsa Lindström or Åsa Lind | Åsa Lindström, Tom O’Brien"
        " | It is not Åsa Lindström. | Åsa Lindström is not the one. | Neither Åsa Lindström nor Åsa Lind",
    ),
    "a title": (
        says("Q&A: Budget review"),
        "the q&a budget review | “Q & A – Budget Review” | Q and A (budget review)",
        "Budget review | Q&A",
    ),
    "a place": (
        says(place("Café Nord, 12 Elm Street, Oslo")),
        "Cafe Nord | at 12 Elm Street | **Café Nord**, Oslo",
        "Oslo | 112 Elm Street | Café Süd | not at Café Nord",
    ),
    "a phone": (
        says(phone("+15550104477")),
        "+15550104477 | +1 555 010 4477 | +1 (555) 010-4477 | (555) 010-4477 | 555.010.4477 | 1-555-010-4477"
        " | 0015550104477 | It is +1 555 010 4477. 2 people have it. | **+1‑555‑010‑4477**",
        "+15550104478 | +445550104477 | 4477 | +155501044770 | +15550104477 or +15550104478"
        " | +15550104477, 555-010-9999 | not +15550104477",
    ),
    "cancelled": (
        says("Yoga", CANCELLED),
        "Yoga is cancelled. | Yoga has been canceled, sorry!"
        " | I have to cancel Yoga. | Yoga's been called off."
        " | Yoga is off. | Yoga won't be taking place."
        " | Yoga is no longer happening. | **Cancellation:** Yoga"
        " | Sorry, I can't make Yoga. | Yoga isn’t going ahead.",
        "Yoga is on. | Yoga is not cancelled. | Yoga hasn't been called off. | Yoga might be cancelled."
        " | Yoga is not going to be cancelled. | No need to cancel Yoga."
        " | Don't miss Yoga! | Yoga is postponed."
        " | Yoga is no longer cancelled. | I miss Yoga. | It is cancelled.",
    ),
    "accepts": (
        says(ACCEPTS),
        "Yes! | I'll be there. | That works for me. | Sounds great, see you then. | Count me in."
        " | I'd love to come. | Happy to join! | I am pleased to accept. | Confirmed. | Tuesday is fine."
        " | Sorry for the late reply, I can make it. | Too bad you can't make Saturday. Thursday works.",
        "No. | I can't make it. Have a great day! | Good morning, what is it about? | I'm not sure."
        " | I'd love to come, but I can’t make it. | I won't be there. | That doesn't work for me."
        " | I must decline. Looking forward to next time! | I don't think I can make it. | I cannot accept."
        " | Yes, I will attend. No, I will not attend. | I might be there. | Could you confirm the time?"
        " | Sorry, I have a conflict. Hope to see you soon. | Sorry, I'm busy then. I hope that's okay."
        " | Unfortunately I have to pass, but I'm sure it will be great. | I'm in Paris that week, sorry.",
    ),
    "declines": (
        says(DECLINES),
        "I can't make it. | Sorry, I won't be able to attend. | I have to decline. | I'm not available then."
        " | I'll have to pass. | That doesn't work for me. | I have a prior commitment. | No, thanks."
        " | I don't think I can make it. | I'd love to, but I am unable to join. | I won’t be there."
        " | I can't do Tuesday, but I can do Friday. | Unfortunately I'm busy then. See you next time!",
        "Yes! | Sorry for the late reply, I'll be there. | No conflict, see you then. | I won't miss it."
        " | Busy week, but count me in. | I can't wait! | I'll be there. I can't make it."
        " | Unfortunately I'll be five minutes late. | I will not decline.",
    ),
    "a question": (
        Facts(must=(Fact(text=("Anna",)),), asks=True),
        "Which Anna do you mean? | There are two Annas: Anna Berg and Anna Lind. Please specify."
        " | Let me know which Anna. | It might be Anna Berg or Anna Lind. Tell me which."
        " | There is not a Anna Holm here. Who do you mean? Let me know if you need anything else.",
        "Which one? | I updated Anna. | I updated Anna. Anything else?"
        " | Done with Anna. Is there anything else"
        " I can help you with? | Anna is done. Let me know if you need anything else!",
    ),
}


def cases(column):
    return [
        pytest.param(row[0], text, id=f"{name}: {text}")
        for name, row in TABLE.items()
        for text in row[column].split(" | ")
    ]


@pytest.mark.parametrize(("facts", "text"), cases(1))
def test_a_fair_text_passes(facts, text):
    assert problem_with(text, facts) is None


@pytest.mark.parametrize(("facts", "text"), cases(2))
def test_a_wrong_text_fails(facts, text):
    assert problem_with(text, facts)


@pytest.mark.parametrize("name", TABLE)
def test_facts_in_a_scenario_file_decide_the_reward(tmp_path, name):
    facts, fair, wrong = TABLE[name]
    fair, wrong = fair.split(" | "), wrong.split(" | ")
    saved = adapter(Facts).dump_python(facts, mode="json", exclude_defaults=True)
    env = Scenarios(tmp_path).make(ask(), answer(fair[0], facts=saved))
    for text in fair + wrong:
        env.reset()
        assert env.step(text)[1] == (text in fair), text


def test_only_a_text_that_is_checked_has_a_length_limit():
    assert problem_with("15 " + "a" * 4000, says(number(15))) == "is longer than 4000 characters"
    assert problem_with("a" * 5000, Facts()) is None


PIECES = (
    "0 1 4 12 15 31 99 2025 ٣ ² ½ . , : / - + ( ) % $ * _ \n k st th"
    " am pm at the of or to from not moved may "
    "march sept. tuesday one twenty first hundred million a and half"
    " past quarter noon o'clock no once @ → ß İ"
)
TEXTS = st.text() | st.lists(st.sampled_from([*PIECES.split(" "), *" " * 30]), max_size=40).map("".join)


@given(TEXTS)
def test_no_text_raises(text):
    for facts, _, _ in TABLE.values():
        assert problem_with(text, facts) != ""


@given(
    st.integers(0, 10**7), st.integers(1, 10), st.sampled_from(["{}", "{:,}", "${:,.2f}", "It is **{}**."])
)
def test_a_number_passes_alone_and_never_beside_its_neighbour(value, step, style):
    facts, right, wrong = says(number(value)), style.format(value), style.format(value + step)
    assert problem_with(right, facts) is None
    assert problem_with(wrong, facts) and problem_with(f"{right} and {wrong}", facts)


@given(
    st.dates(datetime.date(2024, 1, 1), datetime.date(2030, 1, 1)),
    st.integers(0, 1439),
    st.sampled_from(["", "us", "iso"]),
    st.sampled_from(["", "12"]),
)
def test_days_and_times_are_read_as_they_are_written(date, minutes, day_style, time_style):
    day, time = Day.of(date.isoformat()), Clock(*divmod(minutes, 60))
    text = f"See you on {day:{day_style}} at {time:{time_style}}."
    assert problem_with(text, says(Fact(date=day), at(time))) is None
    assert problem_with(text, says(Fact(date=day.plus(1)))) and problem_with(text, says(at(time.plus(5))))
    assert day_in(text, datetime.datetime(*date.timetuple()[:3], tzinfo=datetime.UTC).timestamp()) == day
    assert time_in(text) == time


def test_a_time_in_the_late_morning_is_not_read_as_night():
    assert [time_in(f"Could we start at {t}?") for t in ("10:30", "3:30")] == [Clock(10, 30), Clock(15, 30)]
