"""The retail domain on a small shop of our own, in τ²-bench's layout."""

import copy
import json

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.core.errors import InputError
from orchard_gym.envs.claw import save_scenario
from orchard_gym.envs.claw.tau2.telling import unsaid
from tests.infra.scripted_model import fails, says

POLICY = "# Shop rules\n\nCheck who is calling. Hand over with transfer_to_human_agents."
HOME = {
    "address1": "1 Elm Row",
    "address2": "",
    "city": "Reno",
    "country": "USA",
    "state": "NV",
    "zip": "89501",
}
PRICES = {
    "mug": {"m1": 10.1, "m2": 12.2, "m3": 9.3, "m4": 11.0, "m5": 80.0},
    "lamp": {"l1": 30.3, "l2": 33.7},
}


def variant(item):
    price = next(prices[item] for prices in PRICES.values() if item in prices)
    return {"item_id": item, "options": {"style": item}, "available": item != "m4", "price": price}


def order(number, status, items, method="card"):
    lines = [
        {"name": name, "product_id": name, "item_id": item, "price": prices[item], "options": {"style": item}}
        for item in items
        for name, prices in PRICES.items()
        if item in prices
    ]
    paid = {"transaction_type": "payment", "amount": round(sum(each["price"] for each in lines), 2)}
    return {
        **{"order_id": f"#{number}", "user_id": "ada", "address": HOME, "items": lines, "status": status},
        **{"fulfillments": [], "payment_history": [paid | {"payment_method_id": method}]},
    }


DATABASE = {
    "products": {
        name: {"name": name, "product_id": name, "variants": {item: variant(item) for item in prices}}
        for name, prices in PRICES.items()
    },
    "users": {
        "ada": {
            "user_id": "ada",
            "name": {"first_name": "Ada", "last_name": "Quill"},
            "address": HOME,
            "email": "ada@example.com",
            "payment_methods": {
                "card": {"source": "credit_card", "id": "card", "brand": "visa", "last_four": "1234"},
                "gift": {"source": "gift_card", "id": "gift", "balance": 20},
                "pal": {"source": "paypal", "id": "pal"},
            },
            "orders": ["#1", "#2", "#3", "#4"],
        }
    },
    "orders": {
        each["order_id"]: each
        for each in (
            order(1, "pending", ["m1", "l1"]),
            order(2, "delivered", ["m1", "m1", "l1"]),
            order(3, "pending", ["m1"], "gift"),
            order(4, "pending", ["m1", "m2"]),
        )
    },
}


def swap(order_id, olds, news, method="card"):
    return {"order_id": order_id, "item_ids": olds, "new_item_ids": news, "payment_method_id": method}


def task(number, *actions, **criteria):
    told = {
        "domain": "retail",
        "reason_for_call": "You want your order sorted out.",
        "known_info": "You are Ada Quill in 89501.",
        "task_instructions": "You hum quietly.",
    }
    actions = [{"name": name, "arguments": arguments} for name, arguments in actions]
    return {
        "id": str(number),
        "user_scenario": {"persona": "A beekeeper.", "instructions": told},
        "evaluation_criteria": {"actions": actions, **criteria},
    }


MODIFY, EXCHANGE = "modify_pending_order_items", "exchange_delivered_order_items"
CANCEL = "cancel_pending_order", {"order_id": "#3", "reason": "no longer needed"}
ASSERTION = "Agent should tell the user that the card now holds $30.10."
TASKS = [
    task(0, (MODIFY, swap("#1", ["m1", "l1"], ["m2", "l2"]))),
    task(1, CANCEL, communicate_info=["30.1"]),
    task(
        2, CANCEL, communicate_info=["30.1"], nl_assertions=[ASSERTION], reward_basis=["DB", "NL_ASSERTION"]
    ),
    task(3, CANCEL, communicate_info=["30.1"], nl_assertions=[ASSERTION], reward_basis=["DB"]),
    task(4, (EXCHANGE, swap("#1", ["m1"], ["m2"])), (EXCHANGE, swap("#2", ["m1", "m1"], ["m2", "m3"]))),
    task(5, ("transfer_to_human_agents", {"summary": "Wants a person."})),
    task(6, (MODIFY, swap("#4", ["m1", "m2"], ["m3", "m5"]))),
]


def write_shop(folder, **changes):
    splits = {"train": list("01234"), "test": ["5", "6"], "base": list("0123456")}
    files = {"db": DATABASE, "tasks": TASKS, "split_tasks": splits} | changes
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if content is not None:
            (folder / f"{name}.json").write_text(json.dumps(content))
    (folder / "policy.md").write_text(POLICY)
    return str(folder)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("shop"))


def started(shop, number, **options):
    env = gym.make("Orchard/Claw-v0", taskset=shop, task_id=f"retail/{number}", **options)
    env.reset(seed=0)
    return env


def retail(name, arguments):
    return og.call(f"Retail__{name}", **arguments)


def answer(env, name, arguments):
    return env.step(retail(name, arguments))[4]["messages"][0]


def database_of(env):
    return env.unwrapped._running.world.app("Retail").state


def ending(env, *calls, words="Done."):
    for call in calls:
        assert not answer(env, *call)["is_error"]
    _, reward, terminated, _, info = env.step(words)
    assert terminated
    assert reward == info["is_success"]
    return info


# Loading.


@pytest.mark.parametrize(
    "part", ["", "data", "data/tau2/domains/retail", "data/tau2/domains/retail/tasks.json"]
)
def test_a_checkout_or_any_part_of_it_loads(tmp_path, part):
    write_shop(tmp_path / "data/tau2/domains/retail")
    (tmp_path / "package.json").write_text("{}")
    env = gym.make("Orchard/Claw-v0", taskset=tmp_path / part, split="test")
    assert [each.id for each in og.get_tasks(env)] == ["retail/5", "retail/6"]


def test_without_splits_it_is_used_whole(tmp_path):
    env = gym.make("Orchard/Claw-v0", taskset=write_shop(tmp_path, split_tasks=None), split="test")
    assert len(og.get_tasks(env)) == len(TASKS)


def test_the_agent_gets_the_policy_and_the_notes(shop):
    env = gym.make("Orchard/Claw-v0", taskset=shop)
    obs, info = env.reset(seed=0)
    assert POLICY in og.get_system_prompt(env)
    assert "take that as confirmed" in og.get_system_prompt(env)
    assert len(info["messages"]) == 1
    assert all(part in obs["text"] for part in ("sorted out", "Ada Quill", "hum quietly", "beekeeper"))
    names = [tool["function"]["name"] for tool in og.get_tools(env)]
    assert [name for name in names if not name.startswith("Retail__")] == [
        "AgentUserInterface__send_message_to_user"
    ]


def changed(value, path, new):
    value = place = copy.deepcopy(value)
    *way, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in way:
        place = place[key]
    place[last] = new
    return value


@pytest.mark.parametrize(
    ("file", "path", "new", "message"),
    [
        (
            "tasks",
            "1.user_scenario.instructions.domain",
            "airline",
            "task 1: user_scenario.*domain.*'airline'",
        ),
        ("tasks", "1.user_scenario.instructions", " ", "task 1: .*reason_for_call: it is empty"),
        ("tasks", "1.evaluation_criteria.actions.0.name", "book", r"task 1: .*actions.0.name: 'book'"),
        (
            "tasks",
            "1.evaluation_criteria.actions.0.arguments",
            {},
            "task 1: .*actions.0.arguments: .*order_id",
        ),
        ("tasks", "1.evaluation_criteria.reward_basis", ["DB", "ACTION"], "task 1: .*reward_basis.1"),
        ("tasks", "1.evaluation_criteria.reward_basis", ["COMMUNICATE"], "task 1: .*must include DB"),
        ("tasks", "1.evaluation_criteria.communicate_info", ["?"], "task 1: .*communicate_info"),
        (
            "tasks",
            "0.evaluation_criteria.comunicate_info",
            ["1"],
            "task 0: .*Did you mean 'communicate_info'",
        ),
        ("tasks", "0.evaluation_criteria.communicate", ["1"], "task 0: .*Did you mean 'communicate_info'"),
        ("tasks", "0.communicate_info", ["1"], "task 0: .*'evaluation_criteria.communicate_info'"),
        ("tasks", "1.evaluation_criteria", None, "task 1: evaluation_criteria: Field required"),
        ("tasks", "1.initial_state", {"message_history": [{}]}, "task 1: initial_state"),
        ("tasks", "1.id", "0", "already used"),
        ("tasks", "1.id", "9", "task 9: id: split_tasks.json has it in neither"),
        ("db", "orders.#1.status", "lost", "orders.#1.status"),
        ("db", "orders.#1.user_id", "bo", "orders.#1.user_id: there is no user 'bo'"),
        ("db", "users.ada.payment_methods.gift.balance", "lots", "users.ada.payment_methods.gift.*balance"),
        ("split_tasks", "test", ["1"], "task 1 is in both"),
    ],
)
def test_bad_data_is_refused_by_file_task_and_field(tmp_path, file, path, new, message):
    good = {"tasks": TASKS, "db": DATABASE, "split_tasks": {"train": ["1"]}}[file]
    with pytest.raises(InputError, match=message) as refusal:
        gym.make("Orchard/Claw-v0", taskset=write_shop(tmp_path, **{file: changed(good, path, new)}))
    assert str(refusal.value).startswith(str(tmp_path / f"{file}.json"))


@pytest.mark.parametrize("name", ["db.json", "policy.md", "tasks.json"])
def test_a_missing_file_is_named(tmp_path, name):
    write_shop(tmp_path)
    (tmp_path / name).unlink()
    with pytest.raises(InputError, match=f"{name} is missing"):
        gym.make("Orchard/Claw-v0", taskset=tmp_path)


def test_another_domains_tasks_are_recognised_without_their_other_files(tmp_path):
    file = tmp_path / "small.json"
    file.write_text(json.dumps(changed(TASKS, "0.user_scenario.instructions.domain", "telecom")))
    with pytest.raises(InputError, match="'telecom', and only 'retail'"):
        gym.make("Orchard/Claw-v0", taskset=file)


def test_a_digest_follows_the_policy_and_the_database(tmp_path):
    def digest():
        return og.get_tasks(gym.make("Orchard/Claw-v0", taskset=tmp_path))[0].digest

    write_shop(tmp_path)
    first = digest()
    (tmp_path / "policy.md").write_bytes(POLICY.replace("\n", "\r\n").encode("utf-8-sig"))
    assert digest() == first
    (tmp_path / "policy.md").write_text("Be kind.")
    second = digest()
    write_shop(tmp_path, db=changed(DATABASE, "users.ada.email", "a@example.com"))
    assert len({first, second, digest()}) == 3


def test_a_task_cannot_be_saved_as_a_scenario(shop, tmp_path):
    with pytest.raises(InputError, match="scored by its database"):
        save_scenario(og.get_tasks(started(shop, 0))[0], tmp_path / "scenario.json")


# Tools.


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("cancel_pending_order", {"order_id": "#2", "reason": "no longer needed"}, "'delivered'"),
        ("cancel_pending_order", {"order_id": "#1", "reason": "too dear"}, "reason must be"),
        (MODIFY, swap("#1", ["m1"], ["m1"]), "replace itself"),
        (MODIFY, swap("#1", ["m1"], ["m4"]), "out of stock"),
        (MODIFY, swap("#1", ["m1"], ["l2"]), "no variant"),
        (MODIFY, swap("#1", ["m1", "m1"], ["m2", "m2"]), "too few"),
        (MODIFY, swap("#1", ["m1"], ["m5"], "gift"), "holds 20.00"),
        (EXCHANGE, swap("#2", ["m1"], []), "entries"),
        (EXCHANGE, swap("#2", ["m1"], ["m2"], "other"), "no payment method"),
        ("modify_pending_order_payment", {"order_id": "#1", "payment_method_id": "card"}, "already paid"),
        ("modify_pending_order_payment", {"order_id": "#1", "payment_method_id": "gift"}, "holds 20.00"),
        (
            "return_delivered_order_items",
            {"order_id": "#2", "item_ids": ["m1"], "payment_method_id": "pal"},
            "A refund",
        ),
        ("find_user_id_by_name_zip", {"first_name": "Ada", "last_name": "Quill", "zip": "1"}, "No customer"),
        ("calculate", {"expression": "abs(1)"}, "'a' is not allowed"),
        ("calculate", {"expression": "9**9**9"}, "too large"),
        ("calculate", {"expression": "1/0"}, "by zero"),
        ("calculate", {"expression": "2(3)"}, "not a sum"),
        ("calculate", {"expression": "(" * 900 + "1" + ")" * 900}, "not a sum"),
    ],
)
def test_a_refused_call_says_why_and_changes_nothing(shop, name, arguments, message):
    env = started(shop, 0)
    result = answer(env, name, arguments)
    assert result["is_error"]
    assert message in result["content"]
    assert database_of(env) == DATABASE


@pytest.mark.parametrize(
    ("expression", "value"), [(" 1 + 2*3", "7.0"), ("-(10 / 3)", "-3.33"), ("7//2**2", "1.0")]
)
def test_calculate(shop, expression, value):
    assert answer(started(shop, 0), "calculate", {"expression": expression})["content"] == value


def test_a_gift_card_is_refunded_at_once_and_only_in_its_own_branch(shop):
    def balance(env):
        return database_of(env)["users"]["ada"]["payment_methods"]["gift"]["balance"]

    env = started(shop, 1)
    branch = og.fork(env)
    answer(env, "modify_pending_order_payment", {"order_id": "#3", "payment_method_id": "pal"})
    assert (balance(env), balance(branch), balance(started(shop, 1))) == (30.1, 20, 20)
    assert database_of(env)["products"] is database_of(branch)["products"]


# The reward.


def test_the_order_of_the_swaps_does_not_count_though_it_shows_in_the_record(shop):
    one, other = started(shop, 0), started(shop, 0)
    assert ending(one, (MODIFY, swap("#1", ["m1", "l1"], ["m2", "l2"])))["is_success"]
    assert ending(other, (MODIFY, swap("#1", ["l1", "m1"], ["l2", "m2"])))["is_success"]
    assert database_of(one) != database_of(other)


def test_what_replaces_what_counts(shop):
    info = ending(started(shop, 6), (MODIFY, swap("#4", ["m1", "m2"], ["m5", "m3"])))
    assert info["reason"] == 'Order #4 differs (items is ["m1 → m5", "m2 → m3"], not ["m1 → m3", "m2 → m5"]).'


def test_a_detour_that_leaves_no_trace_passes_and_an_extra_write_does_not(shop):
    away, back = (
        ("modify_user_address", {"user_id": "ada"} | HOME | {"zip": zip}) for zip in ("1", HOME["zip"])
    )
    assert ending(started(shop, 3), away, CANCEL, back)["is_success"]
    info = ending(started(shop, 0), away)
    assert "Order #1 is unchanged, but needs a new items, status, payment_history" in info["reason"]
    assert "customer ada was to stay as it was (address is" in info["reason"]


@pytest.mark.parametrize(("number", "is_needed"), [(1, True), (2, True), (3, False)])
def test_values_count_where_the_reward_basis_asks_for_them_or_for_assertions(shop, number, is_needed):
    assert ending(started(shop, number), CANCEL, words="It holds $30.10.")["is_success"]
    info = ending(started(shop, number), CANCEL, words="It holds $130.10.")
    assert info["is_success"] != is_needed
    assert ("not told '30.1'" in info["reason"]) == is_needed


@pytest.mark.parametrize(
    ("value", "text", "is_said"),
    [
        ("10", "There are ten options.", True),
        ("10", "Item 2100, at 10:30, is 10% off: $10.50.", False),
        ("10", "It is 12, not 10.", False),
        ("1288.65", "The total is **$1,288.65**.", True),
        ("1,288.65", "1288.65", True),
        ("1288.65", "$1,288.66", False),
        ("17.99", "The difference: -$17.99", True),
        ("746342064230", "Tracking #746342064230.", True),
        ("746342064230", "Tracking 17463420642301", False),
        ("IL", "I will email you.", False),
        ("IL", "Chicago, IL 60621", True),
        ("64GB", "It has 64 GB.", True),
        ("20 hours", "a 20-hour battery", True),
        ("20 hours", "120 hours", False),
        ("full", "Done successfully.", False),
    ],
)
def test_a_value_is_matched_whole_in_any_spelling(value, text, is_said):
    assert unsaid([value], ["Hello.", text, "Goodbye."]) == ([] if is_said else [value])


def test_a_judge_reads_the_assertions_once_the_database_is_right(shop, scripted_model):
    def judged(*calls):
        judge = {"model": "judge", "base_url": scripted_model.url}
        return ending(started(shop, 2, judge=judge), *calls, words="Thirty dollars and a dime.")

    scripted_model.replies = [says("Verdict: pass"), says("No sum.\nVerdict: fail")]
    assert not judged()["is_success"]
    assert not scripted_model.requests
    assert judged(CANCEL)["is_success"]
    assert "No sum." in judged(CANCEL)["reason"]
    shown = scripted_model.requests[0]["messages"][1]["content"]
    assert all(part in shown for part in (ASSERTION, "a dime", "cancel_pending_order"))
    assert "No judge read" in ending(started(shop, 2), CANCEL, words="$30.10")["reason"]


def test_words_that_trip_the_judges_filter_are_a_failure(shop, scripted_model):
    scripted_model.replies = [fails(403, "Your input was flagged."), says("Verdict: fail")]
    env = started(shop, 2, judge={"model": "judge", "base_url": scripted_model.url})
    assert "cannot be judged" in ending(env, CANCEL, words="$30.10, curse you")["reason"]
    assert ["curse" in str(request) for request in scripted_model.requests] == [True, False]


@pytest.mark.parametrize("reply", [says("Hm."), fails(400, "prompt is too long")])
def test_a_judge_with_no_verdict_is_a_fault(shop, scripted_model, reply):
    scripted_model.replies = [reply]
    env = started(shop, 2, judge={"model": "judge", "base_url": scripted_model.url})
    answer(env, *CANCEL)
    assert env.step("$30.10")[4]["fault"] == "judge_failed"


def test_the_oracle_reads_first_and_leaves_out_what_fails(shop):
    env, names = started(shop, 4), []
    while "is_success" not in (info := env.step(og.oracle_action(env))[4]):
        assert not info["messages"][0]["is_error"]
        names.append(info["messages"][0]["name"].removeprefix("Retail__"))
    assert names == [
        "find_user_id_by_name_zip",
        "get_user_details",
        "get_order_details",
        "get_product_details",
        EXCHANGE,
    ]
    assert info["is_success"]
    assert "reference-fails" in og.get_tasks(env)[0].tags


def test_the_audit_names_only_the_task_that_needs_nothing(shop):
    report = og.audit("claw", taskset=shop)
    assert [(each["task_id"], each["check"]) for each in report["failures"]] == [("retail/5", "nothing")]
    assert report["repeated_in_new_process"]
    assert report["checks"]["near_miss"] > 20
