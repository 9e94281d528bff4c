"""The retail domain on τ²-bench's own data, against what its own code (commit a2c0247) made of it."""

import hashlib
import json

import gymnasium as gym
import pytest

import orchard_gym as og
from orchard_gym.wrappers import ApiDrift, ToolNoise, UserNoise
from tests.envs.claw.test_tau2 import answer, database_of

# Of the database after each task's reference actions, without its null fields.
DIGESTS = """
b2be1ae8c163 f0045f47b912 af78761a9aff f2de3aff9485 a887ed4ce434 f6b26bf0d110 f02d4c9ecf4e a15187810dec
9e2f09a2da1a c6db5bcea62f 8c359340612f 52f0a7ce875c 8c359340612f 74fff06d5da6 bdb23953e4a4 beaa36c97bc0
2b2034e83475 f0a906a688b8 666390024efe 61aca51d47e7 8ac87de350c2 abea4af3e45c 111ff2f914cd 86c1186c8d8c
8c359340612f 8c359340612f b26550bfc3bd d8c3f38641d8 6eede1785cc0 2c7cc6092de1 a7dec051c937 76b1a142a3ca
bd85a68a61d2 1cae8dfaabae d6d6a9fa0e96 ef4f97f07adc f73c60258fae f73c60258fae a4d0f6760ab5 1d5af22aeaf1
85f16e8edf5b cabf5a218f76 cabf5a218f76 c1e892179841 d23c92b25c6b f61dfe815b34 736fb4282cf3 c58fbdf643c7
cbf2e12fc86b 7db002f20c0a 8c359340612f 0536df4e9000 13bf280c07b6 4baa2d4ba797 1bb96a983ebd 82cf0c2ce33b
476654848c9c 8c359340612f 49294a75b2bf 94994f23bdf7 58caaecca69e f5775e70bba2 8c359340612f 04b3dc92fdb9
a848d415a20e 8c359340612f b7c792162902 8c359340612f 8c359340612f 35f298817025 813473a62ef1 9eb29e5d49c1
9eb29e5d49c1 5b5ce7fb6c45 710c4469f995 beae9a45eae1 e969d56e7bb0 6be96b6b070f c861ae45dcd8 5e3f52880626
4aa930d17fe7 301efdbd461a 07d8b9aabcfb 6a9f023fad30 6a9f023fad30 f5b2dd9e9dad 86e5c2b3479f bf13c6cc2d8a
c9d081508d52 fce25b57fe96 ac2ee6985d80 03d02521b3e2 6072667e73c4 c048fa3e2cbf 481b1999f01a 975bbc98f567
8a63dede6655 8a63dede6655 3dcc66d0364d 0f93b3924b17 ec879f161c38 f9578c3e7107 6d02107bbcc5 1f6dcc17f8b7
4e7c07662b88 8c359340612f 622a8aaf8af1 77fa3fab8594 e56754c35ace 71ad4ee44525 74d589c0caf9 301206cac82c
4a406c838e1f 975f1afa7158
"""
# By task: the places of the reference actions that fail.
FAILING = {
    **{2: [1], 3: [1], 4: [1], 35: [0], 37: [0], 38: [0], 39: [0], 46: [1, 2]},
    **{47: [1, 2], 54: [0], 55: [0], 64: [6], 67: [0, 1], 68: [0], 105: [0]},
}
# Its evaluator passes these for doing nothing. It leaves 105, whose only write fails, to a model.
NEED_NOTHING = [10, 12, 25, 50, 57, 65]


@pytest.fixture
def data(outside_data):
    return outside_data / "tau2-retail"


def played(data, change=lambda arguments: arguments):
    """For each task: the env after its reference actions, and the places of those that failed."""
    env = gym.make("Orchard/Claw-v0", taskset=data)
    for task in json.loads((data / "tasks.json").read_text()):
        env.reset(options={"task_id": f"retail/{task['id']}"})
        criteria = task["evaluation_criteria"]
        results = [answer(env, each["name"], change(each["arguments"])) for each in criteria["actions"]]
        yield env, criteria, [place for place, result in enumerate(results) if result["is_error"]]


def test_the_reference_actions_leave_the_same_database_and_fail_alike(data):
    digests, failing = [], {}
    for number, (env, _, failed) in enumerate(played(data)):
        digests.append(hashlib.sha256(json.dumps(database_of(env), sort_keys=True).encode()).hexdigest()[:12])
        failing |= {number: failed} if failed else {}
    assert digests == DIGESTS.split()
    assert failing == FAILING


def test_lists_in_another_order_pass(data):
    def reversed_lists(arguments):
        return {name: value[::-1] if isinstance(value, list) else value for name, value in arguments.items()}

    other_records = 0
    for env, criteria, _ in played(data, reversed_lists):
        other_records += database_of(env) != env.unwrapped._running.case.expected
        info = env.step("; ".join(["Done", *criteria["communicate_info"]]))[4]
        assert info["is_success"], info
    assert other_records


def test_the_splits(data):
    tasks = [
        og.get_tasks(gym.make("Orchard/Claw-v0", taskset=data, split=each)) for each in ("train", "test")
    ]
    assert list(map(len, tasks)) == [74, 40]


def test_the_audit_names_the_tasks_that_doing_nothing_passes(data):
    report = og.audit("claw", taskset=data)
    failures = {(each["task_id"], each["check"]) for each in report["failures"]}
    assert failures == {(f"retail/{number}", "nothing") for number in (*NEED_NOTHING, 105)}
    assert report["checks"]["solution"] == report["checks"]["repeat"] == 114


def noisy(env):
    return UserNoise(ApiDrift(ToolNoise(env, rate=0.4, level=3), rate=1, level=3), rate=1, level=3)


@pytest.mark.parametrize("team", [None, "Orchard/Claw-User-v0", "Orchard/Claw-A2A-v0"])
def test_the_reference_earns_1_under_noise_alone_and_in_teams(data, team):
    env = (
        gym.make(team, taskset=data, wrappers=[noisy])
        if team
        else noisy(gym.make("Orchard/Claw-v0", taskset=data))
    )
    details = set()
    for number in range(114):
        _, info = env.reset(seed=number, options={"task_id": f"retail/{number}"})
        while "is_success" not in info:
            info = env.step(og.oracle_action(env))[4]
            details.update(each["detail"] for each in info["noise"])
        assert info["is_success"], info
    assert "It ran, but its reply was lost." in details
