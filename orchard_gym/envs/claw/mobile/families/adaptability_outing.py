"""An outing whose event, cab, reminder and guests must all follow the news."""

import re
from dataclasses import dataclass

from orchard_gym.envs.claw.apps.contacts import full_name
from orchard_gym.envs.claw.clock import DAY
from orchard_gym.envs.claw.mobile.families.adaptability_kit import (
    DRIVER_EXCUSES,
    TOGETHER,
    email_arrives,
    email_text,
    free_day,
    latest_text,
    noise,
    text_arrives,
)
from orchard_gym.envs.claw.mobile.family import family
from orchard_gym.envs.claw.mobile.solver import Solver
from orchard_gym.envs.claw.mobile.stage import Stage, need
from orchard_gym.envs.claw.mobile.values import CANCELLED, Clock, Day, at, day_in, place, says, time_in
from orchard_gym.envs.claw.verifier.facts import Facts

_OUTINGS = (
    "Glassblowing taster",
    "Lantern walk",
    "Cheese masterclass",
    "Tango lesson",
    "Magic show",
    "Bat safari",
)
_NEW_TIME = (
    "{title} will now start at {time}. The day, the place and the length are unchanged.",
    "We have had to change the start of {title} to {time:12}. All else stays the same.",
)
_NEW_PLACE = (
    "A leak has closed our venue. {title} goes ahead at the same time, here: {venue}",
    "{title} has outgrown its venue. Only the place changes, to this one: {venue}",
)
_OFF = (
    "We are sorry to say that {title} will not take place. You will be refunded.",
    "Our host is ill, so {title} will not take place, and there is no new date.",
)
_STILL_ON = (
    "You may have heard that we cancelled some dates. Yours for {title} goes ahead as planned.",
    "A tip for {title}: wear comfortable shoes. Nothing about your booking has changed.",
)
_DROPS_OUT = (
    "I'm so sorry, I can't come to {title} after all.",
    "Something has come up. Do {title} without me.",
)
_NO_VENUE = re.compile("Dental|Health|Hair|Lettings|Office")
_VENUE = re.compile(r": (.+, \d+ .+)$")


@family("adaptability", "hard")
def outing_keeps_changing(s: Stage) -> None:
    title, day = s.pick(_OUTINGS), free_day(s)
    absent, *guests = s.sample(s.people, s.rng.randint(4, 5))
    venue, new_venue = s.sample([each for each in s.universe.places if not _NO_VENUE.search(each)], 2)
    times = [Clock(13).plus(30 * steps) for steps in s.sample(range(14), 3)]
    organiser = s.pick(["bookings@outandabout.example.com", "tickets@curio.example.org"])
    booking = s.pick(
        ["You are booked for {} on {} at {}.\nVenue: {}", "Confirmed: {}, {}, at {:12}.\nWhere: {}"]
    )
    s.add_email(organiser, f"Your booking: {title}", booking.format(title, day, times[0], venue), ago=8 * DAY)
    if s.rng.random() < 0.6:
        s.add_email(organiser, "An update", s.pick(_NEW_TIME).format(title=title, time=times[1]), ago=2 * DAY)
    names = "\n".join(f"- {full_name(guest)}" for guest in guests)
    content = f"Coming with me:\n{names}\n\nAsked, but busy: {full_name(absent)}"
    s.add("Notes", "notes", "note_id", title=f"{title} guests", content=content, folder=None)
    s.request(
        'I\'ve booked "{title}": the details are in my email, and a note says who is coming. Add it to my '
        "calendar under that title, for {minutes} minutes, with the venue and those guests. Book a {service} "
        "cab from home to the venue for {lead} minutes before the start, set a reminder with the same title "
        "for two hours before the start, and text each guest the start time and venue on Messages. Report "
        "back, also after any later news. If the time or venue changes, update all that it affects and text "
        "each guest what's new. If it's cancelled, remove event, cab and reminder and text each guest so. A "
        "guest who drops out just comes off the event and gets no more texts. If the driver cancels, rebook.",
        'Organise "{title}" for me from the organiser\'s emails and my guest note. I want: a calendar '
        "event of that name ({minutes} minutes, location filled in, guests attending); a reminder of that "
        "name two hours before it starts; a {service} cab from my home to the venue, picking up {lead} "
        "minutes before it starts; and one text per guest on Messages with the venue and start time. Tell "
        "me when done, and each time something comes in. Then keep it all right. New time or place: "
        "adjust the arrangements and text each guest the change. Called off: undo all three and text each "
        "guest that it's off. Lost cab: book the same again. Guest pulls out: take them off the event and "
        "don't text them again.",
        'Please get me ready for "{title}" (see my inbox for when and where, and my notes for the guests). '
        "On Messages, tell each guest separately where it is and what time it starts. Create the event, with "
        "that title, its location and the guests, lasting {minutes} minutes. Order a {service} ride there "
        "from home, leaving {lead} minutes ahead of the start, and add a reminder, same title, two hours "
        "ahead of the start. Confirm to me now and after every development. Replace a ride that the driver "
        "cancels with an identical one. Drop anyone who backs out from the event, without writing to them "
        "again. If the organiser moves the time or place, make event, ride and reminder fit and text each "
        "guest the new detail; if they cancel, get rid of all three and text each guest the news.",
        title=title,
        minutes=s.pick([60, 90, 120]),
        service=s.pick(["Default", "Premium", "Van"]),
        lead=s.pick([40, 45, 50]),
    )
    first = s.pick(["time", "time", "place", "driver", "guest", "nothing"])
    second = s.pick(
        [kind for kind in ("time", "place", "driver", "guest", "off", "nothing") if kind != first]
    )
    for kind in (first, second):
        s.next_turn()
        noise(s, "Emails", "Messages", "Chats", involved=guests)
        if kind == "driver":
            s.later(TOGETHER, "Cabs__cancel_ride", message=s.pick(DRIVER_EXCUSES))
        elif kind == "guest":
            text_arrives(s, s.pick(guests), s.pick(_DROPS_OUT).format(title=title))
        else:
            wordings = {"time": _NEW_TIME, "place": _NEW_PLACE, "off": _OFF, "nothing": _STILL_ON}[kind]
            content = s.pick(wordings).format(title=title, time=times[2], venue=new_venue)
            email_arrives(s, organiser, s.pick(["An update", f"About {title}", "Please read"]), content)


@dataclass
class _Outing:
    """The solver's arrangements. Each `set_` method replaces the one made before."""

    a: Solver
    title: str
    minutes: int
    service: str
    lead: int
    day: Day
    start: Clock
    venue: str
    guests: list[str]
    event_id: str = ""
    reminder_id: str = ""

    def set_event(self) -> None:
        if self.event_id:
            self.a.write("Calendar__delete_calendar_event", event_id=self.event_id)
        self.event_id = self.a.write(
            "Calendar__add_calendar_event",
            title=self.title,
            start_datetime=self.day.at(self.start),
            end_datetime=self.day.at(self.start.plus(self.minutes)),
            location=self.venue,
            attendees=list(self.guests),
            facts={"location": says(place(self.venue))},
        )

    def set_reminder(self) -> None:
        if self.reminder_id:
            self.a.write("Reminders__delete_reminder", reminder_id=self.reminder_id)
        due = self.day.at(self.start.plus(-120))
        self.reminder_id = self.a.write("Reminders__add_reminder", title=self.title, due_datetime=due)

    def book_cab(self) -> None:
        self.a.ride("home", self.venue, self.service, self.day.at(self.start.plus(-self.lead)))

    def text(self, content: str, facts: Facts) -> None:
        for name in self.guests:
            self.a.message("Messages", name, f"{self.title} {content}.", facts)

    def follow(self, email: str) -> None:
        a, old = self.a, self.start
        if "will not take place" in email:
            a.write("Calendar__delete_calendar_event", event_id=self.event_id)
            a.write("Reminders__delete_reminder", reminder_id=self.reminder_id)
            a.write("Cabs__user_cancel_ride")
            self.text("is cancelled", says(CANCELLED))
            return
        if venue := _VENUE.search(email):
            self.venue = venue[1]
            self.text(f"has moved to {self.venue}", says(place(self.venue)))
        elif "start" in email:
            self.start = time_in(email)
            self.set_reminder()
            may = [at(old), at(self.start.plus(self.minutes)), at(self.start.plus(-self.lead))]
            self.text(f"now starts at {self.start}", says(at(self.start), may=may))
        else:
            return
        self.set_event()
        a.write("Cabs__user_cancel_ride")
        self.book_cab()


@outing_keeps_changing.solver
def _(a: Solver, title: str, minutes: int, service: str, lead: int) -> None:
    """The newest email has the start time. A new venue leaves the reminder as it is."""
    emails, notes = a.read("Emails__search_emails", query=title), a.read("Notes__search_notes", query=title)
    need(len(notes) == len({email["sender"] for email in emails}) == 1)
    booking, start = emails[-1]["content"], time_in(emails[0]["content"])
    venue, guests = _VENUE.findall(booking)[0], re.findall(r"^- (.+)", notes[0]["content"], re.MULTILINE)
    day = day_in(booking.partition("\n")[0], a.now)
    outing = _Outing(a, title, minutes, service, lead, day, start, venue, guests)
    outing.set_event()
    outing.set_reminder()
    outing.book_cab()
    may = [at(start.plus(minutes)), at(start.plus(-lead))]
    outing.text(f"starts at {start}, at {venue}", says(at(start), place(venue), may=may))
    a.answer()
    for _ in range(2):
        for news in a.listen():
            if news.app == "Cabs":
                outing.book_cab()
            elif emails[0]["sender"] in news.text:
                outing.follow(email_text(a, news))
            elif news.app == "Messages" and (sender := latest_text(a, news)["sender"]) in guests:
                outing.guests.remove(sender)
                outing.set_event()
        a.answer()
