"""The user, their contacts, and the circles that these form."""

from dataclasses import dataclass

from orchard_gym.envs.claw.mobile.universe.dice import Dice, Record
from orchard_gym.envs.claw.mobile.universe.names import Name, Namer
from orchard_gym.envs.claw.mobile.universe.sizes import Counts
from orchard_gym.envs.claw.mobile.universe.town import Town
from orchard_gym.envs.claw.mobile.universe.words import NAMES
from orchard_gym.envs.claw.strangers import folded

_RETIREMENT_AGE = 67
_LAST_STUDENT_AGE = 23


@dataclass(frozen=True, eq=False)
class Person:
    record: Record
    name: str
    role: str  # user, relative, colleague, friend, neighbour, or a service such as dentist
    talk: str  # the templates that suit them: social, work or service
    circle: str


@dataclass(frozen=True, eq=False)
class Circle:
    kind: str  # family, project or club
    name: str
    members: list[Person]
    venue: str = ""  # where a club meets
    tag: str = ""


class Cast:
    def __init__(self, dice: Dice, counts: Counts, town: Town) -> None:
        self._dice, self._town, self._namer = dice, town, Namer(dice)
        self._lines = iter(dice.sample(range(1_000_000), counts.contacts))
        self._work_host = f"{town.company.lower()}.example.com"
        job, about = dice.pick(NAMES["office_jobs"]), f"Me. I work at {town.company}."
        self.user = self._person(self._namer.new(), "user", about, dice.randint(29, 48), job=job)
        self.family = Circle("family", "Family", self._relatives(counts.family))
        services = [
            self._person(
                self._namer.new(), role, f"My {role}.", dice.randint(31, 63), job=job, talk="service"
            )
            for role, job in NAMES["services"][: counts.services]
        ]

        others = counts.contacts - 1 - counts.family - counts.services
        names = self._namer.look_alikes(*counts.look_alikes)
        names = dice.shuffled(names + [self._namer.new() for _ in range(others - len(names))])
        projects = dice.sample(NAMES["projects"], counts.projects[0])
        self.projects = [
            self._project(project, [names.pop() for _ in range(counts.projects[1])], managed=index == 0)
            for index, project in enumerate(projects)
        ]
        self.clubs = [
            self._club([names.pop() for _ in range(counts.clubs[1])], club, venue, tag)
            for club, venue, tag in dice.sample(NAMES["clubs"], counts.clubs[0])
        ]
        street = self.user.record["address"].split(",")[0].split(" ", 1)[1]
        neighbours = [
            self._person(names.pop(), "neighbour", "My neighbour.", dice.randint(24, 84), street=street)
            for _ in range(counts.neighbours)
        ]
        friends = [
            self._person(
                name, "friend", dice.pick(NAMES["friendships"]), self._age(-3, 3), away=index % 2 == 0
            )
            for index, name in enumerate(names)
        ]
        members = [
            person for circle in (self.family, *self.projects, *self.clubs) for person in circle.members
        ]
        self.people = dice.shuffled([*members, *services, *neighbours, *friends])

    def is_local(self, person: Person) -> bool:
        return bool(person.record["city_living"] == self._town.city)

    def _age(self, least_older: int, most_older: int) -> int:
        return int(self.user.record["age"]) + self._dice.randint(least_older, most_older)

    def _relatives(self, count: int) -> list[Person]:
        relatives = []
        for index, (relation, gender, *older) in enumerate(NAMES["family"][:count]):
            name = self._namer.new(gender, last=self.user.record["last_name"] if index < 4 else "")
            # Mother and sister live in town, so that the family can always meet.
            away = index > 1 and self._dice.random() < 0.4
            relatives.append(self._person(name, "relative", f"My {relation}.", self._age(*older), away=away))
        return relatives

    def _project(self, project: str, names: list[Name], *, managed: bool) -> Circle:
        members: list[Person] = []
        for name in names:
            job, about = self._dice.pick(NAMES["office_jobs"]), f"Colleague on the {project} project."
            if managed and not members:
                job, about = "Head of department", f"My manager. {about}"
            age = self._dice.randint(28, 62)
            members.append(self._person(name, "colleague", about, age, job=job, talk="work", circle=project))
        return Circle("project", project, members)

    def _club(self, names: list[Name], club: str, venue: str, tag: str) -> Circle:
        members: list[Person] = []
        for name in names:
            # Two members work, so that somebody can always have changed jobs.
            job = self._dice.pick(NAMES["jobs"]) if len(members) < 2 else ""
            age = self._dice.randint(27, 60) if job else self._dice.randint(19, 74)
            members.append(self._person(name, "friend", f"Friend from the {club}.", age, job=job))
        return Circle("club", club.capitalize(), members, self._dice.pick(self._town.venues[venue]), tag)

    def _occupation(self, age: int) -> tuple[str, str]:
        job: str = self._dice.pick(NAMES["jobs"])
        if age <= _LAST_STUDENT_AGE:
            return "Student", "Student"
        if age >= _RETIREMENT_AGE:
            return "Retired", f"Retired {job.lower()}"
        return ("Unemployed", "Between jobs") if self._dice.random() < 0.1 else ("Employed", job)

    def _person(
        self,
        name: Name,
        role: str,
        about: str,
        age: int,
        *,
        job: str = "",
        talk: str = "social",
        circle: str = "",
        street: str = "",
        away: bool = False,
    ) -> Person:
        dice, (gender, first, last) = self._dice, name
        city, country, nationality, code = dice.pick(NAMES["abroad"]) if away else self._town.home
        if role in ("user", "relative"):
            nationality = self._town.home[2]
        elif dice.random() < 0.25:
            nationality = dice.pick(NAMES["abroad"])[2]
        status, job = ("Employed", job) if job else self._occupation(age)
        host = self._work_host if role == "colleague" else dice.pick(NAMES["mail_hosts"])
        record = {
            "contact_id": dice.new_id(),
            "first_name": first,
            "last_name": last,
            "is_user": role == "user",
            "gender": gender,
            "age": age,
            "nationality": nationality,
            "city_living": city,
            "country": country,
            "status": status,
            "job": job,
            "description": about,
            "phone": f"+{code}5550{next(self._lines):06}",
            "email": folded(f"{first}.{last}@{host}"),
            "address": f"{self._town.address(street)}, {city}",
        }
        return Person(record, f"{first} {last}", role, talk, circle)
