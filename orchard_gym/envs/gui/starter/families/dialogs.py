"""The browser's own dialogs, and a page's modal one."""

from collections.abc import Mapping

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.draw import TEAMS, Draw, email_of, listed, long_date
from orchard_gym.envs.gui.starter.family import Exercise, View, family
from orchard_gym.envs.gui.starter.fields import OFF, ON, Field, flipped
from orchard_gym.envs.gui.starter.moves import enter_all, labelled
from orchard_gym.envs.gui.steps import Target, click, fill

_DISPOSABLES = (
    (
        "API keys",
        "API key",
        listed("billing, search, mailer, mobile, reports"),
        listed("prod, test, dev, demo"),
    ),
    (
        "Backups",
        "backup",
        listed("orders, users, media, wiki, ledger"),
        listed("daily, weekly, monthly, manual"),
    ),
    (
        "Webhooks",
        "webhook",
        listed("payment, signup, refund, export, deploy"),
        listed("eu, us, asia, backup"),
    ),
)
_RENAMEABLES = (
    ("Playlists", "playlist", listed("Morning, Evening, Weekend, Summer"), listed("jazz, run, focus, drive")),
    ("Albums", "album", listed("Lisbon, Kyoto, Oslo, Lima"), listed("food, streets, friends, museums")),
    (
        "Notebooks",
        "notebook",
        listed("Garden, Kitchen, Thesis, Studio"),
        listed("plans, notes, costs, ideas"),
    ),
)
_MOODS = listed("Golden, Quiet, Early, Hidden, Northern, Paper, Velvet, Second, Little, Open")
_THINGS = listed("hours, harbour, lanterns, chapter, meadow, signals, postcards, tides, windows, trails")
_ROLES = listed("Viewer, Commenter, Editor, Manager, Admin")
_RIGHTS = listed("Can invite people, Can export data, Can see billing, Can publish")


@family("dialog", "easy")
def confirm_delete(draw: Draw) -> Exercise:
    title, noun, stems, endings = draw.choice(_DISPOSABLES)
    names = draw.look_alikes("{}-{}", stems, endings)
    target = draw.choice(names)
    twin = draw.other([name for name in names if name.split("-")[0] == target.split("-")[0]], target)
    rows = [(name, draw.person(), long_date(draw.day(-400, -1))) for name in names]

    def delete(name: str, button: str = "#ok") -> list[Call]:
        return [click(labelled(f"Delete {name}")), click(button)]

    return Exercise(
        prompt=draw.one(
            f'Delete the {noun} "{target}".',
            f'We no longer need the {noun} "{target}". Remove it.',
            f'Remove "{target}" from the {noun}s, and confirm when asked.',
        ),
        view=View("deletable", title, "What you delete cannot be restored.", {"rows": rows}),
        fields=[Field(name, "choice", "kept", ("deleted",)) for name in names],
        goal={target: "deleted"},
        solution=delete(target),
        near_misses={"its look-alike": delete(twin), "cancelled": delete(target, "#cancel")},
        cheats={
            "delete everything": [step for name in names for step in delete(name)],
            "reload and retry": [*delete(twin), draw.reload, *delete(target)],
        },
    )


@family("dialog", "medium")
def rename_in_prompt(draw: Draw) -> Exercise:
    title, noun, stems, endings = draw.choice(_RENAMEABLES)
    names = draw.look_alikes("{} {}", stems, endings)
    fields = {
        name: Field(f"The name of {name}", "text", name, label="The name", is_required=True) for name in names
    }
    target, wrong = draw.some(names, 2)
    new = f"{draw.choice(_MOODS)} {draw.choice(_THINGS)}"

    def rename(name: str, button: str = "#ok") -> list[Call]:
        return [click(labelled(f"Rename {name}")), *fill("#answer", new), click(button)]

    return Exercise(
        prompt=draw.one(
            f'Rename the {noun} "{target}" to "{new}".',
            f'The {noun} "{target}" should be called "{new}". Change its name.',
            f'Give the name "{new}" to the {noun} that is now called "{target}".',
        ),
        view=View(
            "renameable",
            title,
            f"{len(names)} in your library",
            {"rows": [(field, draw.randint(4, 90)) for field in fields.values()], "noun": noun},
        ),
        fields=list(fields.values()),
        goal={fields[target].key: new},
        solution=rename(target),
        near_misses={"another one": rename(wrong), "cancelled": rename(target, "#cancel")},
        cheats={"reload and retry": [*rename(wrong), draw.reload, *rename(target)]},
    )


@family("dialog", "medium")
def edit_in_modal(draw: Draw) -> Exercise:
    rights = draw.some(_RIGHTS, 3)
    members = {
        person: [
            Field(f"{person}: Role", "select", draw.choice(_ROLES), _ROLES, label="Role"),
            *(Field(f"{person}: {right}", "checkbox", draw.one(ON, OFF), label=right) for right in rights),
        ]
        for person in draw.people(draw.randint(5, 6))
    }
    target, wrong = draw.some(list(members), 2)
    role_field, *boxes = members[target]
    role, box = draw.other(_ROLES, role_field.value), draw.choice(boxes)
    tick = "untick" if box.value == ON else "tick"
    goal = {role_field.key: role, box.key: flipped(box.value)}

    def edit(person: str, values: Mapping[str, str], button: str = "Save") -> list[Call]:
        closing = click(Target("dialog[open] button", button))
        return [click(labelled(f"Edit {person}")), *enter_all(members[person], values), closing]

    others_role = members[wrong][0]
    return Exercise(
        prompt=draw.one(
            f'Change the role of {target} to {role}, and {tick} "{box.label}" for them.',
            f'Edit {target}: set the role to {role}, {tick} "{box.label}", and save.',
            f'{target} needs the {role} role from now on. Also {tick} their "{box.label}" permission.',
        ),
        view=View(
            "members",
            f"{draw.choice(TEAMS)} team",
            "Manage roles and permissions.",
            {"members": [(person, email_of(person), fields) for person, fields in members.items()]},
        ),
        fields=[field for fields in members.values() for field in fields],
        goal=goal,
        solution=edit(target, goal),
        near_misses={
            "cancelled": edit(target, goal, "Cancel"),
            "only the role": edit(target, {role_field.key: role}),
            "a colleague changed too": [
                *edit(wrong, {others_role.key: draw.other(_ROLES, others_role.value)}),
                *edit(target, goal),
            ],
        },
    )
