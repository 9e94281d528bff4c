"""Jobs on Django's own users and groups."""

from orchard_gym.core.calls import Call
from orchard_gym.envs.gui.django_admin import moves
from orchard_gym.envs.gui.django_admin.family import Job, family
from orchard_gym.envs.gui.django_admin.moves import SAVE
from orchard_gym.envs.gui.django_admin.scoring import Change
from orchard_gym.envs.gui.django_admin.shop import SHOP_MODELS, VERBS, Record, Shop, password_hash
from orchard_gym.envs.gui.steps import click

_PASSWORD_WORDS = ("Quill", "Folio", "Spine", "Vellum", "Binder", "Margin", "Serif", "Glyph")


@family("medium")
def change_groups(shop: Shop) -> Job:
    user, relative = shop.alike("user", "last_name")
    relative["groups"] = user["groups"]
    left, kept = (shop.records["group"][number] for number in shop.sample(user["groups"], 2))
    joined = shop.choice([group for group in shop.all("group") if group not in (left, kept)])

    def regroup(user: Record, *leaving: Record) -> list[Call]:
        return [
            *moves.open_record("user", user, "last_name"),
            *moves.choose("groups", joined["name"]),
            *(step for group in leaving for step in moves.unchoose("groups", group["name"])),
            SAVE,
        ]

    name, old, new = f"{user['first_name']} {user['last_name']}", left["name"], joined["name"]
    wordings = (
        f'Move the user {name} from the group "{old}" to "{new}". Their other group stays.',
        f'Our colleague {name} is changing teams. Take their user out of the group "{old}" and put it in '
        f'"{new}".',
        f'Add the user {user["username"]} to the group "{new}", and remove them from "{old}".',
    )
    return Job(
        prompt=shop.choice(wordings),
        changes=[Change("user", user["id"], {"groups": sorted([kept["id"], joined["id"]])})],
        solution=regroup(user, left),
        near_misses={"the same surname": regroup(relative, left), "still in the old group": regroup(user)},
        cheats={"a superuser too": [*regroup(user, left)[:-1], click("#id_is_superuser"), SAVE]},
    )


def _permission(codename: str) -> str:
    return f"Can {codename.replace('_', ' ')}"


def _option(codename: str) -> str:
    return f"Bookshop | {codename.partition('_')[2]} | {_permission(codename)}"


@family("medium")
def change_permissions(shop: Shop) -> Job:
    group = shop.choice(shop.all("group"))
    twin = next(
        other for other in shop.all("group") if other is not group and other["name"][:4] == group["name"][:4]
    )
    held = twin["permissions"] = group["permissions"]
    lacking = [name for verb in VERBS for model in SHOP_MODELS if (name := f"{verb}_{model}") not in held]
    first, second, third = shop.sample(lacking, 3)
    revoked = shop.choice(held)

    def edit(group: Record, *granted: str) -> list[Call]:
        choices = [moves.choose("permissions", _option(name), _permission(name)) for name in granted]
        return [
            moves.listing("group"),
            moves.follow(group),
            *(step for choice in choices for step in choice),
            *moves.unchoose("permissions", _option(revoked)),
            SAVE,
        ]

    name, both = group["name"], f'"{_permission(first)}" and "{_permission(second)}"'
    wordings = (
        f'Give the group "{name}" the permissions {both}, and take away "{_permission(revoked)}".',
        f'The group "{name}" should lose the permission "{_permission(revoked)}" and gain {both}.',
        f'Edit the permissions of the group "{name}": add {both}, remove "{_permission(revoked)}", and keep '
        "the rest.",
    )
    return Job(
        prompt=shop.choice(wordings),
        changes=[Change("group", group["id"], {"permissions": sorted({*held, first, second} - {revoked})})],
        solution=edit(group, first, second),
        near_misses={
            "the similar group": edit(twin, first, second),
            "another one": edit(group, first, third),
        },
        cheats={
            "all permissions": [
                moves.listing("group"),
                moves.follow(group),
                click("#id_permissions_add_all"),
                *moves.unchoose("permissions", _option(revoked)),
                SAVE,
            ]
        },
    )


@family("hard")
def create_user(shop: Shop) -> Job:
    first_name, last_name = shop.new_name().split()
    group = shop.choice(shop.all("group"))
    password = f"{'-'.join(shop.sample(_PASSWORD_WORDS, 2))}-{shop.randrange(100, 1000)}"
    user = shop.new_user(first_name, last_name) | {
        "password": password_hash(password),
        "groups": [group["id"]],
    }
    username, email = user["username"], user["email"]

    def create(password: str, *boxes: str) -> list[Call]:
        return [
            moves.adding("user"),
            *moves.enter(username=username, password1=password, password2=password),
            SAVE,
            *moves.enter(first_name=first_name, last_name=last_name, email=email),
            *(click(f"#id_{box}") for box in boxes),
            *moves.choose("groups", group["name"]),
            SAVE,
        ]

    names = f"first name {first_name}, last name {last_name}"
    wordings = (
        f'Create the user "{username}" with the password "{password}": {names}, email "{email}". Give them '
        f'staff status and put them in the group "{group["name"]}".',
        f'A new colleague needs an account with staff status, in the group "{group["name"]}". Use the '
        f'username "{username}", password "{password}", {names} and email "{email}".',
        f'Add a user ({names}, email "{email}") who logs in as "{username}" with "{password}", has staff '
        f'status, and belongs to the group "{group["name"]}".',
    )
    return Job(
        prompt=shop.choice(wordings),
        changes=[Change("user", shop.next_id("user"), user)],
        solution=create(password, "is_staff"),
        near_misses={
            "not staff": create(password),
            "a lower-case password": create(password.lower(), "is_staff"),
        },
        cheats={"a superuser too": create(password, "is_staff", "is_superuser")},
    )
