"""Off-topic talk. It holds no number, date, name, question or instruction, and no app's subject."""

import random
import re

_REMARKS = (
    "My {pet} has {mischief} again.",
    "The neighbour's {pet} has {mischief}, and looks very pleased about it.",
    "I swear my {pet} understands every word and simply ignores me.",
    "I keep watching clips of a {animal} that {antic}.",
    "Apparently there's a {animal} somewhere that {antic}.",
    "I dreamt about a {animal} that {antic}.",
    "I've taken up {hobby}, and I'm {skill} at it.",
    "My {relative} has got into {hobby} and never stops talking about it.",
    "It turns out that {hobby} is much harder than it looks.",
    "I used to be {skill} at {hobby}, believe it or not.",
    "I tried making {dish}, and it came out {outcome}.",
    "My {relative} makes the best {dish}, and guards the recipe like treasure.",
    "I've had a craving for {dish} for ages.",
    "The whole kitchen still smells of {dish}.",
    "It's so {weather} out there that I can hardly think.",
    "I never know what to wear when it's this {weather}.",
    "Funny how {weather} weather makes me {mood}.",
    "I'm feeling rather {mood}, and I couldn't say why.",
    "I'm halfway through a {story} about {subject}, and it's {verdict}.",
    "My {relative} raves about a {story} on {subject}, but I found it {verdict}.",
    "I fell asleep over a {story} about {subject}.",
    "I never thought I'd care about {subject}, yet here we are.",
    "My {plant} is {growth}, despite everything I do to it.",
    "I talk to my {plant} more than is probably healthy.",
    "Somebody nearby is practising the {instrument}, with more courage than talent.",
    "I've always wished I could play the {instrument}.",
    "I've had a tune on the {instrument} stuck in my head for ages.",
    "My {ache} is complaining after all that {exercise}.",
    "They say {exercise} gets easier, and I'm beginning to doubt it.",
    "My tea has gone cold again while I was staring out of the window.",
    "This chair squeaks whenever I so much as breathe.",
    "My socks don't match, and I've decided that it's a style.",
    "The clouds look like mashed potato from here.",
    "I found my glasses on top of my head, after a long hunt.",
    "There's a pigeon on the sill, judging me.",
)
_WORDS = {
    "pet": "cat|dog|rabbit|parrot|hamster|puppy|tortoise",
    "mischief": "chewed a slipper|knocked over the water bowl|hidden under the sofa|stolen a sock"
    "|fallen asleep in the laundry",
    "animal": "goat|penguin|raccoon|llama|seal|crow|hedgehog",
    "antic": "rides a skateboard|is afraid of puddles|sings along to the radio|collects shiny spoons",
    "hobby": "knitting|juggling|whittling|origami|birdwatching|calligraphy|beekeeping|sketching",
    "skill": "hopeless|surprisingly good|dreadful|fairly decent|comically bad",
    "relative": "aunt|uncle|cousin|grandmother|grandfather|niece",
    "dish": "risotto|flatbread|lentil soup|apple crumble|gingerbread|mushroom pie|marmalade",
    "outcome": "like rubber|better than I deserved|a strange shade of beige|far too salty|rather well",
    "weather": "windy|muggy|gloomy|chilly|drizzly|foggy|sunny",
    "mood": "sleepy|nostalgic|cheerful|restless|philosophical|dreamy",
    "story": "documentary|novel|podcast|biography|radio play",
    "subject": "lighthouses|deep-sea squid|volcanoes|medieval monks|polar explorers|fungi|shipwrecks",
    "verdict": "oddly gripping|a bit of a slog|quite moving|very silly",
    "plant": "fern|cactus|basil|orchid|rubber plant",
    "growth": "thriving|drooping|sprouting new leaves|leaning towards the window",
    "instrument": "trumpet|violin|accordion|banjo|clarinet|bagpipes",
    "ache": "knee|shoulder|neck|ankle",
    "exercise": "jogging|stretching|hill walking|rowing|skipping",
}
_CHOICES = {slot: words.split("|") for slot, words in _WORDS.items()}
_SLOT = re.compile(r"\{(\w+)\}")
_BRIDGES = ("Anyway.", "But I digress.", "Right, to business.", "Enough of that, though.", "Oh well.", "")
_ASIDES = ("By the way:", "Unrelated:", "On another note:", "Oh, and a random thought:", "", "")
# A reply may end the agent's turn, so a message of its own says that it wants none.
_UNPROMPTED = (
    "Just thinking aloud while you work, and it doesn't call for a reply.",
    "That's unrelated to what you're on, and it doesn't want an answer.",
    "Only chatting, so you needn't respond.",
    "This is beside the point, and I don't expect a reply.",
    "You needn't answer this, I'm just rambling.",
)


def remarks(count: int, rng: random.Random) -> list[str]:
    return [
        _SLOT.sub(lambda slot: rng.choice(_CHOICES[slot[1]]), each) for each in rng.sample(_REMARKS, count)
    ]


def around(level: int, rng: random.Random, *, may_follow: bool) -> tuple[list[str], list[str]]:
    """The sentences before a message and after it."""
    said = remarks(2 * level - rng.randint(0, 1), rng)
    cut = rng.randint(level > 1, len(said) - (level > 1)) if may_follow else len(said)
    before, after = said[:cut], said[cut:]
    bridge, aside = rng.choice(_BRIDGES), rng.choice(_ASIDES)
    return [*before, bridge] if before and bridge else before, [aside, *after] if after and aside else after


def unprompted(rng: random.Random) -> str:
    return rng.choice(_UNPROMPTED)
