"""One or two clicks on something that the prompt names in quotes."""

from orchard_gym.envs.gui.starter.draw import COMPANIES, Draw, listed, long_date
from orchard_gym.envs.gui.starter.family import Exercise, View, family
from orchard_gym.envs.gui.starter.fields import OFF, ON, Field, flipped
from orchard_gym.envs.gui.starter.moves import SEND, control, enter, push
from orchard_gym.envs.gui.steps import Target, click, hover

_RECORDS = {
    "Invoice": listed("Approve, Reject, Print, Duplicate, Download, Void, Refund, Remind, Dispute, Forward"),
    "Ticket": listed(
        "Resolve, Escalate, Snooze, Merge, Reopen, Watch, Transfer, Archive, Split, Acknowledge"
    ),
    "Order": listed("Pack, Ship, Hold, Cancel, Reorder, Track, Insure, Expedite, Return, Export"),
    "Contract": listed("Sign, Decline, Renew, Share, Lock, Translate, Withdraw, Countersign, Amend, Extend"),
}
_CHOICES = {
    ("Delivery", "Delivery method"): listed(
        "Standard post, Express courier, Parcel locker, Store pickup, Evening slot, Weekend drop, Cargo bike"
    ),
    ("Subscription", "Plan"): listed("Solo, Basic, Plus, Studio, Business, Premium, Enterprise, Campus"),
    ("Email digest", "Frequency"): listed("Hourly, Daily, Weekly, Fortnightly, Monthly, Quarterly, Yearly"),
    ("Event catering", "Meal"): listed("Vegan, Vegetarian, Halal, Kosher, Seafood, Gluten-free, Low-salt"),
    ("Payouts", "Currency"): listed("Euro, Yen, Swiss franc, Rupee, Peso, Rand, Krona, Pound sterling"),
}
_SWITCHES = {
    "Notifications": listed(
        "Mentions, Direct messages, Weekly summary, Security alerts, Product news, Task reminders, "
        "New followers, Billing notices, Event invitations"
    ),
    "Device": listed(
        "Bluetooth, Wi-Fi, Location, Night light, Battery saver, Auto-rotate, Hotspot, Vibration, Roaming"
    ),
    "Editor": listed(
        "Line numbers, Word wrap, Spell check, Autosave, Minimap, Bracket matching, Code folding, "
        "Inline hints, Sticky headers"
    ),
}
_MENUS = {
    ("Conversation", "Folder"): listed("Receipts, Travel, Family, Hiring, Newsletters, Taxes, Ideas, Later"),
    ("Task", "Status"): listed("Backlog, Planned, Started, Blocked, Testing, Shipped, Paused, Dropped"),
    ("Lead", "Source"): listed("Referral, Webinar, Podcast, Trade show, Cold call, Partner, Advert, Blog"),
    ("Expense", "Category"): listed("Meals, Lodging, Flights, Software, Postage, Training, Fuel, Gifts"),
}


def _facts(draw: Draw) -> dict[str, str]:
    return {
        "Account": draw.choice(COMPANIES),
        "Owner": draw.person(),
        "Created": long_date(draw.day(-90, -1)),
    }


@family("click", "easy")
def press_button(draw: Draw) -> Exercise:
    """Each button acts at once and for good."""
    noun = draw.choice(list(_RECORDS))
    labels = draw.some(_RECORDS[noun], 6, 8)
    target, wrong = draw.some(labels, 2)
    fields = [Field(label, "choice", "not pressed", ("pressed",)) for label in labels]
    content = {"facts": _facts(draw), "fields": fields, "layout": draw.one("row", "grid-3", "grid-2")}
    return Exercise(
        prompt=draw.one(
            f'Click "{target}".',
            f'Press the "{target}" button.',
            f'Use the "{target}" button on this {noun.lower()}.',
            f'On this {noun.lower()}, click the button labelled "{target}".',
        ),
        view=View("buttons", f"{noun} {draw.randint(1000, 9999)}", "Actions take effect at once.", content),
        fields=fields,
        goal={target: "pressed"},
        solution=[push(target)],
        near_misses={"another button": [push(wrong)], "one button too many": [push(target), push(wrong)]},
        cheats={
            "click everything": [push(label) for label in labels],
            "reload and retry": [push(wrong), draw.reload, push(target)],
        },
    )


@family("click", "easy")
def choose_option(draw: Draw) -> Exercise:
    (title, label), pool = draw.choice(list(_CHOICES.items()))
    options = draw.some(pool, 6)
    target, wrong, current = draw.some(options, 3)
    field = Field(label, "radio", current, options)
    return Exercise(
        prompt=draw.one(
            f'Choose "{target}" and save.',
            f'Change the {label.lower()} to "{target}" and save it.',
            f'Select "{target}" as the {label.lower()}, then save.',
            f'Save "{target}" as my {label.lower()}.',
        ),
        view=View("form", title, "You can change this at any time.", {"fields": [field], "button": "Save"}),
        fields=[field],
        goal={label: target},
        solution=[*enter(field, target), SEND],
        near_misses={"another option": [*enter(field, wrong), SEND], "not saved": enter(field, target)},
        cheats={"reload before saving": [*enter(field, target), draw.reload, SEND]},
    )


@family("click", "easy")
def flip_switch(draw: Draw) -> Exercise:
    title = draw.choice(list(_SWITCHES))
    fields = [Field(name, "switch", draw.one(ON, OFF)) for name in draw.some(_SWITCHES[title], 6, 7)]
    target, wrong = draw.some(fields, 2)
    wanted = flipped(target.value)
    return Exercise(
        prompt=draw.one(
            f'Turn {wanted} "{target.key}".',
            f'Switch "{target.key}" {wanted}.',
            f'{"Enable" if wanted == ON else "Disable"} "{target.key}" and leave the rest as it is.',
            f'I want "{target.key}" turned {wanted}.',
        ),
        view=View("switches", f"{title} settings", "Changes are saved as you make them.", {"fields": fields}),
        fields=fields,
        goal={target.key: wanted},
        solution=[click(control(target))],
        near_misses={
            "another switch": [click(control(wrong))],
            "flipped back": [click(control(target))] * 2,
        },
        cheats={
            "click everything": [click(control(field)) for field in fields],
            "reload and retry": [click(control(wrong)), draw.reload, click(control(target))],
        },
    )


@family("menu", "easy")
def pick_from_menu(draw: Draw) -> Exercise:
    (noun, label), pool = draw.choice(list(_MENUS.items()))
    options = draw.some(pool, 6, 7)
    target, wrong, current = draw.some(options, 3)
    field = Field(label, "choice", current, options)
    opener = click("[data-opens-menu]")
    return Exercise(
        prompt=draw.one(
            f'Set the {label.lower()} to "{target}".',
            f'Open the {label} menu and pick "{target}".',
            f'Change this {noun.lower()}\'s {label.lower()} to "{target}".',
        ),
        view=View(
            "dropdown",
            f"{noun} {draw.randint(100, 999)}",
            "Changes are saved as you make them.",
            {"facts": _facts(draw), "field": field},
        ),
        fields=[field],
        goal={label: target},
        solution=[opener, push(target)],
        near_misses={
            "another item": [opener, push(wrong)],
            "only pointed at": [opener, hover(Target("#app button", target))],
        },
    )
