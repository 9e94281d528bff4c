"""Commands behind a right click, a hover or a hotkey."""

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.draw import TEAMS, Draw, listed
from orchard_gym.envs.gui.starter.family import Exercise, View, family
from orchard_gym.envs.gui.starter.fields import OFF, ON, Field, flipped
from orchard_gym.envs.gui.starter.moves import having, labelled, push
from orchard_gym.envs.gui.steps import click, hover, press

_FILE_MARKS = {
    "Starred": ("Add star", "Remove star"),
    "Locked": ("Lock", "Unlock"),
    "Shared": ("Share", "Stop sharing"),
    "Pinned": ("Pin", "Unpin"),
}
_DOCUMENTS = listed("budget, agenda, roster, pitch, survey, invoice, minutes, brief")
_MENU_BAR = {
    "View": {
        "Zoom": listed("50%, 75%, 100%, 150%, 200%"),
        "Ruler units": listed("Inches, Centimetres, Points, Picas"),
        "Mode": listed("Editing, Suggesting, Reading"),
    },
    "Format": {
        "Alignment": listed("Left, Centre, Right, Justified"),
        "Line spacing": listed("Tight, Single, Relaxed, Double"),
        "Bullets": listed("Discs, Dashes, Squares, Arrows"),
    },
    "Layout": {
        "Paper size": listed("A4, A5, Letter, Legal, Tabloid"),
        "Margins": listed("Narrow, Moderate, Wide, Mirrored"),
        "Columns": listed("One, Two, Three"),
    },
    "Tools": {
        "Language": listed("English, French, German, Spanish, Dutch"),
        "Autosave": listed("Every minute, Every hour, On exit, Never"),
    },
}
_MESSAGE_MARKS = {"Flagged": "Flag", "Muted": "Mute", "Pinned": "Pin", "Snoozed": "Snooze", "Starred": "Star"}
_SUBJECTS = listed(
    "Lunch on Friday, Revised quote, Parking permits, Slides for Monday, Visa letter, Printer repair, "
    "Holiday cover, New supplier, Badge photos, Quarterly goals, Window cleaning, Book club"
)


@family("menu", "medium")
def context_menu(draw: Draw) -> Exercise:
    """Marks can be undone, and a deletion cannot."""
    names = draw.look_alikes("{}.{}", _DOCUMENTS, listed("pdf, docx, xlsx, txt"))
    marks = {mark: _FILE_MARKS[mark] for mark in draw.shuffled(list(_FILE_MARKS))}
    fields = {
        (name, mark): Field(f"{name}: {mark}", "switch", draw.one(ON, OFF, OFF, OFF))
        for name in names
        for mark in marks
    }
    (target, wrong), (mark, other_mark) = draw.some(names, 2), draw.some(list(marks), 2)

    def command(name: str, which: str) -> str:
        return marks[which][fields[name, which].value == ON]

    def run(name: str, item: str) -> list[Call]:
        return [click(labelled(name), button="right"), push(item)]

    item = command(target, mark)
    return Exercise(
        prompt=draw.one(
            f'Right-click {target} and choose "{item}".',
            f'Use "{item}" in the context menu of {target}.',
            f'Run the "{item}" command on the file {target}.',
        ),
        view=View(
            "files",
            f"{draw.choice(TEAMS)} files",
            "Right-click a file for options.",
            {"names": names, "marks": marks},
        ),
        fields=[*fields.values(), *(Field(name, "choice", "kept", ("deleted",)) for name in names)],
        goal={fields[target, mark].key: flipped(fields[target, mark].value)},
        solution=run(target, item),
        near_misses={
            "another file": run(wrong, command(wrong, mark)),
            "another command": run(target, command(target, other_mark)),
        },
        cheats={"reload and retry": [*run(wrong, "Delete forever"), draw.reload, *run(target, item)]},
    )


@family("menu", "medium")
def hover_menu(draw: Draw) -> Exercise:
    menus = {
        menu: [
            Field(name, "choice", draw.choice(options), options)
            for name, options in draw.shuffled(list(_MENU_BAR[menu].items()))
        ]
        for menu in draw.some(list(_MENU_BAR), 3)
    }
    menu = draw.choice(list(menus))
    target, neighbour = draw.some(menus[menu], 2)
    value = draw.other(target.options, target.value)

    def choose(field: Field, option: str) -> list[Call]:
        return [hover(labelled(menu)), hover(labelled(field.key)), push(option)]

    return Exercise(
        prompt=draw.one(
            f"Choose {menu} > {target.key} > {value} from the menu bar.",
            f'In the {menu} menu, set {target.key} to "{value}".',
            f'Change the document\'s "{target.key}" setting to "{value}".',
        ),
        view=View(
            "menubar",
            f"{draw.choice(TEAMS)} {draw.one('handbook', 'newsletter', 'proposal', 'review')}",
            f"Last edited by {draw.person()}",
            {"menus": menus},
        ),
        fields=[field for fields in menus.values() for field in fields],
        goal={target.key: value},
        solution=choose(target, value),
        near_misses={
            "another value": choose(target, draw.other(target.options, target.value, value)),
            "another setting too": [
                *choose(target, value),
                *choose(neighbour, draw.other(neighbour.options, neighbour.value)),
            ],
        },
    )


@family("keyboard", "medium")
def use_shortcut(draw: Draw) -> Exercise:
    marks = draw.some(list(_MESSAGE_MARKS), 4)
    chords = [
        f"{held}+{letter}"
        for letter in draw.some("begkmuy", 2)
        for held in ("Control", "Alt", "Control+Shift")
    ]
    hotkeys = dict(zip(marks, draw.some(chords, len(marks)), strict=True))
    subjects = draw.some(_SUBJECTS, 5)
    senders = dict(zip(subjects, draw.people(len(subjects)), strict=True))
    (target, wrong), (mark, other_mark) = draw.some(subjects, 2), draw.some(marks, 2)
    verb = _MESSAGE_MARKS[mark]

    def use(subject: str, which: str) -> list[Call]:
        return [click(having("value", subject)), press(hotkeys[which])]

    return Exercise(
        prompt=draw.one(
            f'{verb} the message "{target}" with its keyboard shortcut.',
            f"Select the message from {senders[target]} and press the shortcut to {verb.lower()} it.",
            f'Use the keyboard to {verb.lower()} "{target}".',
        ),
        view=View(
            "shortcuts",
            "Inbox",
            "Select a message, then press a shortcut. Press it again to undo.",
            {"senders": senders, "hotkeys": hotkeys, "verbs": _MESSAGE_MARKS},
        ),
        fields=[Field(f"{subject}: {each}", "switch", OFF) for subject in subjects for each in marks],
        goal={f"{target}: {mark}": ON},
        solution=use(target, mark),
        near_misses={"another message": use(wrong, mark), "another shortcut": use(target, other_mark)},
        cheats={"press every shortcut": [*use(target, mark)[:1], *map(press, hotkeys.values())]},
    )
