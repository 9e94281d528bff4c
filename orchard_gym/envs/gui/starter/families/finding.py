"""Targets that are out of sight: scrolled away, suggested, folded or nested."""

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.starter.draw import CITIES, COMPANIES, TEAMS, Draw, email_of, listed, long_date
from orchard_gym.envs.gui.starter.family import Exercise, View, family
from orchard_gym.envs.gui.starter.fields import OFF, ON, Field, counter, flipped
from orchard_gym.envs.gui.starter.moves import SEND, control, enter, having, labelled, push
from orchard_gym.envs.gui.steps import Target, click, press

_SETTINGS = {
    "Privacy": {
        "Profile": listed("Show my birthday, Show my phone number, List me in the directory"),
        "Tracking": listed("Share usage statistics, Personalise adverts, Send crash reports"),
    },
    "Alerts": {
        "Email": listed("Weekly email digest, Email me receipts, Email me about replies"),
        "Desktop": listed("Pop-up banners, Play a chime, Show an unread badge"),
    },
    "Display": {
        "Text": listed("Larger text, Bold headings, Underline links"),
        "Motion": listed("Autoplay videos, Animate page changes, Loop animated images"),
    },
    "Security": {
        "Sign-in": listed("Two-step verification, Allow passkeys, Remember my username"),
        "Sessions": listed("Lock when idle, Sign out on exit, Allow several devices"),
    },
}
_TREE_FILES = listed("summary.pdf, budget.xlsx, notes.txt, contract.pdf, slides.pptx, photos.zip")


@family("scroll", "medium")
def scroll_lists(draw: Draw) -> Exercise:
    people, cities = tuple(sorted(draw.people(36))), tuple(sorted(draw.some(CITIES, 36)))
    (person, old_person, wrong_person), (city, old_city) = draw.some(people, 3), draw.some(cities, 2)
    host, office = Field("Host", "radio", old_person, people), Field("Office", "radio", old_city, cities)
    return Exercise(
        prompt=draw.one(
            f"Set the host to {person} and the office to {city}, then save.",
            f"This visit will now be at the {city} office, hosted by {person}. Update it.",
            f"Choose {city} as the office and {person} as the host, and save the visit.",
        ),
        view=View(
            "lists",
            f"Visit by {draw.choice(COMPANIES)}",
            long_date(draw.day(2, 60)),
            {"fields": draw.shuffled((host, office))},
        ),
        fields=[host, office],
        goal={host.key: person, office.key: city},
        solution=[*enter(host, person), *enter(office, city), SEND],
        near_misses={
            "another host": [*enter(host, wrong_person), *enter(office, city), SEND],
            "only the office": [*enter(office, city), SEND],
        },
    )


@family("form", "medium")
def autocomplete(draw: Draw) -> Exercise:
    names = draw.people(12)
    people = [(name, team) for name in names for team in draw.some(TEAMS, 3)]
    numbers = draw.some(range(10, 100), len(people))
    emails = {
        (name, team): email_of(f"{name[0]}{name.split()[1]}{number}")
        for (name, team), number in zip(people, numbers, strict=True)
    }
    name, team = draw.choice(people)
    namesake = draw.other([each for each in people if each[0] == name], (name, team))
    options = tuple(emails.values())
    fields = [
        Field(label, "email", emails[draw.choice([each for each in people if each[0] != name])], options)
        for label in draw.shuffled(("Assignee", "Reviewer"))
    ]
    target, wrong = draw.shuffled(fields)
    role = target.key.lower()

    def assign(field: Field, person: tuple[str, str]) -> list[Call]:
        return [*enter(field, name[:-1]), click(labelled(", ".join(person))), SEND]

    return Exercise(
        prompt=draw.one(
            f"Make {name} from {team} the {role}, and save.",
            f"Change the {role} to {name}, the one who works in {team}.",
            f"The {role} of this request should be {name} ({team} team). Save that.",
        ),
        view=View(
            "assign",
            f"Change request {draw.randint(100, 999)}",
            "Type a name to search the directory.",
            {"fields": fields, "directory": [(*person, email) for person, email in emails.items()]},
        ),
        fields=fields,
        goal={target.key: emails[name, team]},
        solution=assign(target, (name, team)),
        near_misses={
            "a namesake": assign(target, namesake),
            "the other role": assign(wrong, (name, team)),
            "typed but not picked": [*enter(target, name), press("Escape"), SEND],
        },
    )


@family("navigation", "medium")
def find_setting(draw: Draw) -> Exercise:
    tabs = {
        tab: {
            section: [Field(name, "switch", draw.one(ON, OFF)) for name in draw.shuffled(names)]
            for section, names in draw.shuffled(list(_SETTINGS[tab].items()))
        }
        for tab in draw.shuffled(list(_SETTINGS))
    }
    tab = draw.choice(list(tabs))
    section = draw.choice(list(tabs[tab]))
    target, wrong = draw.some(tabs[tab][section], 2)
    wanted = flipped(target.value)
    opening = [push(tab), click(Target("summary", section))]
    return Exercise(
        prompt=draw.one(
            f'Find the setting "{target.key}" and turn it {wanted}.',
            f'Somewhere in the preferences is "{target.key}". Switch it {wanted}.',
            f'On the {tab} tab, turn {wanted} "{target.key}".',
        ),
        view=View("preferences", "Preferences", "Changes are saved as you make them.", {"tabs": tabs}),
        fields=[field for sections in tabs.values() for fields in sections.values() for field in fields],
        goal={target.key: wanted},
        solution=[*opening, click(control(target))],
        near_misses={
            "its neighbour": [*opening, click(control(wrong))],
            "flipped back": [*opening, *[click(control(target))] * 2],
        },
        cheats={"click everything": [*opening, *(click(control(field)) for field in tabs[tab][section])]},
    )


@family("navigation", "medium", held_out=True)
def browse_tree(draw: Draw) -> Exercise:
    """What is printed stays printed."""
    teams, years, names = sorted(draw.some(TEAMS, 4)), ("2023", "2024", "2025"), draw.some(_TREE_FILES, 3)
    team, (year, wrong_year), (name, wrong_name) = (
        draw.choice(teams),
        draw.some(years, 2),
        draw.some(names, 2),
    )
    paths = tuple(f"{each}/{when}/{file}" for each in teams for when in years for file in sorted(names))
    file, sent = Field("File", "radio", "", paths), counter("Files printed")

    def send(when: str, which: str) -> list[Call]:
        folders = [click(having("data-folder", path)) for path in (team, f"{team}/{when}")]
        return [*folders, *enter(file, f"{team}/{when}/{which}"), SEND]

    return Exercise(
        prompt=draw.one(
            f"Print the file {team}/{year}/{name}.",
            f"In the {team} folder, open {year} and print {name}.",
            f"Send the {team} team's {name} from {year} to the printer.",
        ),
        view=View(
            "tree",
            "Print from the shared drive",
            f"Printer: floor {draw.randint(1, 9)}. A job cannot be cancelled.",
            {"teams": teams, "years": years, "names": sorted(names), "sent": sent},
        ),
        fields=[file, sent],
        goal={file.key: f"{team}/{year}/{name}", sent.key: "1"},
        solution=send(year, name),
        near_misses={"another year": send(wrong_year, name), "another file": send(year, wrong_name)},
        cheats={"reload and retry": [*send(wrong_year, name), draw.reload, *send(year, name)]},
    )
