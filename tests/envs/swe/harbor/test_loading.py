import codecs
import importlib
import os
import re
import typing

import gymnasium as gym
import pytest
import typing_extensions

import orchard_gym as og
from orchard_gym.core.errors import InputError
from orchard_gym.envs.swe.harbor import dockerfile, files, settings
from orchard_gym.envs.swe.harbor.folder import read_folder
from orchard_gym.envs.swe.harbor.testing import parse_reward, without_granted
from tests.envs.swe.harbor.tasks import GREETING, PYTHON, SERVER, write_task
from tests.envs.swe.projects import calc_row
from tests.helpers import write_rows
from tests.traces.exports import runs


def tasks_of(folder, **options):
    return og.get_tasks(gym.make("Orchard/SWE-v0", taskset=str(folder), **options))


def test_a_folder_is_one_task_and_a_tree_is_many(tmp_path):
    write_task(tmp_path / "set" / "greeting", GREETING)
    write_task(tmp_path / "set" / "web" / "server", SERVER)
    (tmp_path / "set" / "registry.json").write_text('{"name": "set"}')
    tasks = tasks_of(tmp_path / "set", split="test")
    assert [task.id for task in tasks] == ["greeting", "web/server"]
    assert tasks[0].prompt == "Write the name in name.txt, in capitals, to greeting.txt.\n"
    assert tasks[0].tags == ("easy", "files")
    for path in ("greeting", "greeting/task.toml"):
        assert list(tasks_of(tmp_path / "set" / path)) == [tasks[0]]


def test_a_folder_of_rows_stays_one(tmp_path, calc_repository):
    write_task(tmp_path / "vendored", GREETING)
    write_rows(tmp_path / "rows.jsonl", [row := calc_row(calc_repository)])
    assert [task.id for task in tasks_of(tmp_path)] == [row["instance_id"]]


@pytest.mark.parametrize("name", sorted(GREETING))
def test_the_digest_covers_every_file(tmp_path, name):
    before = tasks_of(write_task(tmp_path, GREETING))[0].digest
    write_task(tmp_path, {name: GREETING[name] + "storage_mb = 100\n"})
    assert tasks_of(tmp_path)[0].digest != before


UNSUPPORTED = {
    "steps": '[[steps]]\nname = "first"',
    "environment.gpus": "[environment]\ngpus = 1",
    "environment.tpu": '[environment.tpu]\ntype = "v4"\ntopology = "2x2"',
    'environment.os = "windows"': '[environment]\nos = "windows"',
    "environment.mcp_servers": '[[environment.mcp_servers]]\nname = "a"\nurl = "http://a"',
    "environment.skills_dir": '[environment]\nskills_dir = "/skills"',
    'environment.network_mode = "allowlist"': '[environment]\nnetwork_mode = "allowlist"',
    "differs between agent and verifier": '[agent]\nnetwork_mode = "no-network"',
    'agent.user = "dev"': '[agent]\nuser = "dev"',
    'verifier.user = "1000"': "[verifier]\nuser = 1000",
    '"separate"': '[verifier]\nenvironment_mode = "separate"',
    "verifier.collect": '[[verifier.collect]]\ncommand = "ls"',
    "verifier.env.KEY, which reads your variable HOME": '[verifier.env]\nKEY = "${HOME}"',
}


@pytest.mark.parametrize(
    ("named", "change"),
    [
        *((named, {"task.toml": text}) for named, text in UNSUPPORTED.items()),
        ("docker-compose.yaml", {"environment/docker-compose.yaml": "services: {}"}),
        (".harborignore", {"tests/.harborignore": "*.md"}),
        ("USER dev", {"environment/Dockerfile": "FROM a\nUSER dev"}),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, named, change):
    with pytest.raises(InputError, match=f"not supported: .*{re.escape(named)}"):
        tasks_of(write_task(tmp_path, GREETING | change))


def test_a_set_leaves_out_such_tasks_and_says_so(tmp_path, caplog):
    write_task(tmp_path / "plain", GREETING | {"task.toml": 'artifacts = ["/app"]\n[agent]\ncolour = 1'})
    write_task(tmp_path / "training", GREETING | {"task.toml": UNSUPPORTED["environment.gpus"]})
    assert [task.id for task in tasks_of(tmp_path)] == ["plain"]
    assert re.search(r"1 of the 2 tasks .* environment.gpus \(training\)", caplog.text)
    assert "no effect: artifacts (plain); agent.colour (plain)" in caplog.text
    with pytest.raises(InputError, match=r"environment\.gpus"):
        tasks_of(tmp_path, task_id="training")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"task.toml": "[agent\n"}, r"task.toml: .*line 1"),
        ({"task.toml": '[agent]\ntimeout_sec = "soon"'}, r"task.toml: agent.timeout_sec"),
        ({"task.toml": "[verifier]\ntimeout_sec = nan"}, r"verifier.timeout_sec"),
        ({"task.toml": "[verifier]\ntimeout_secs = 5"}, r"Did you mean verifier.timeout_sec\?"),
        ({"task.toml": '[environment]\nmemory = "2G"\nmemory_mb = 1'}, "disagree"),
        ({"task.toml": '[environment]\nworkdir = "app"'}, "workdir: must start with /"),
        ({"task.toml": '[environment]\ndocker_image = "/home/me/private.sif"'}, "an image's name"),
        ({"task.toml": '[environment.env]\n"A;B" = "c"'}, "A;B"),
        ({"instruction.md": " \n"}, "instruction.md is empty"),
        ({"instruction.md": None}, "has no instruction.md"),
        ({"task.toml": None}, "has no task.toml"),
        ({"tests/test.sh": None}, "has no tests/test.sh"),
        ({"environment/Dockerfile": None}, "needs environment.docker_image"),
    ],
)
def test_a_mistake_names_its_place(tmp_path, change, said):
    task = {name: text for name, text in (GREETING | change).items() if text is not None}
    with pytest.raises(InputError, match=said):
        tasks_of(write_task(tmp_path, task))


@pytest.mark.parametrize(
    "name",
    ["instruction.md", "task.toml", "tests/data", "solution/data", "environment/Dockerfile", "solution"],
)
def test_no_link_leads_out_of_the_folder(tmp_path, name):
    (tmp_path / "private").write_text("FROM a")
    task = write_task(tmp_path / "task", {n: text for n, text in GREETING.items() if not n.startswith(name)})
    (task / name).symlink_to(tmp_path / "private")
    with pytest.raises(InputError, match="leads out of the task's folder"):
        tasks_of(task)


def test_links_inside_are_followed_but_not_in_circles(tmp_path):
    task = write_task(tmp_path, GREETING)
    (task / "tests" / "inputs").symlink_to("../environment")
    assert files.contents(read_folder(task).tests)["inputs/name.txt"][0] == b"ada\n"
    (task / "environment" / "back").symlink_to("../tests")
    with pytest.raises(InputError, match="a folder above it"):
        read_folder(task)


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(write_task(tmp_path, GREETING) / "tests" / "pipe")
    with pytest.raises(InputError, match="neither a file"):
        tasks_of(tmp_path)


def test_a_task_reads_only_the_variables_that_the_user_names(tmp_path, monkeypatch):
    for name, value in {"TOKEN": "private", "KEY": "given", "ORCHARD_HARBOR_VARIABLES": "KEY, UNSET"}.items():
        monkeypatch.setenv(name, value)
    asked = {"A": "${TOKEN:-none}", "B": "$TOKEN", "C": "${KEY}"}
    assert settings.resolved(asked, settings.granted()) == {"A": "none", "B": "$TOKEN", "C": "given"}
    assert without_granted("the key is given") == "the key is $KEY"
    assert len(tasks_of(write_task(tmp_path, GREETING | {"task.toml": 'verifier.env.A = "${KEY}"'}))) == 1
    for text in ('verifier.env.A = "${UNSET}"', 'solution.env.A = "${KEY}"'):
        with pytest.raises(InputError, match="reads your variable"):
            tasks_of(write_task(tmp_path, {"task.toml": text}))


@pytest.mark.parametrize("end", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_another_system_mean_the_same(tmp_path, encoding, end):
    names = ("task.toml", "instruction.md", "tests/test.sh", "solution/solve.sh")
    saved = {name: GREETING[name].replace("\n", end).encode(encoding) for name in names}
    data = {"tests/expected.txt": codecs.BOM_UTF8 + b"kept\r\n"}
    plain = read_folder(write_task(tmp_path / "plain", GREETING | data))
    other = read_folder(write_task(tmp_path / "other", GREETING | data | saved))
    assert (other.settings, other.instruction) == (plain.settings, plain.instruction)
    assert files.contents(other.tests | other.solution) == files.contents(plain.tests | plain.solution)
    assert files.contents(other.tests)["expected.txt"][0] == data["tests/expected.txt"]

    recipe = {
        "environment/Dockerfile": GREETING["environment/Dockerfile"].replace("\n", end).encode(encoding)
    }
    with_image = {"task.toml": GREETING["task.toml"] + 'docker_image = "localhost/built"\n'}
    assert (
        read_folder(write_task(tmp_path / "a", GREETING | recipe | with_image)).dockerfile == plain.dockerfile
    )
    if end == "\r" or encoding == "utf-16":
        with pytest.raises(InputError, match="Dockerfile: Docker reads only UTF-8 with LF or CRLF"):
            read_folder(write_task(tmp_path / "b", GREETING | recipe))


def test_a_unix_script_keeps_its_carriage_returns(tmp_path):
    script = b"#!/bin/sh\nprintf 'a\rb' >a; cat >b <<EOF\nline\r\nEOF\n"
    folder = read_folder(write_task(tmp_path, GREETING | {"tests/test.sh": script}))
    assert files.contents(folder.tests)["test.sh"][0] == script


@pytest.mark.parametrize(
    "changed",
    [
        {"task.toml": "metadata" + ".a" * 500_000 + " = 1"},
        {"task.toml": "metadata.a = " + "[" * 100 + "]" * 100},
        {"task.toml": "metadata.a = " + "[" * 100_000},
        {"tests/" + "a/" * 101 + "file": ""},
    ],
)
def test_deep_nesting_is_refused_by_its_limit(tmp_path, changed):
    with pytest.raises(
        InputError, match=r"(task\.toml|tests): it is nested too deeply: the limit is 100 levels"
    ):
        read_folder(write_task(tmp_path, GREETING | changed))


@pytest.mark.parametrize(
    ("name", "text", "reward"),
    [
        ("reward.txt", "1\n", 1),
        ("reward.txt", " 0.25\r\n", 0.25),
        ("reward.json", '{"reward": 0.5, "tests": 40}', 0.5),
        ("reward.json", '{"correct": 1, "fast": 0}', 0.5),
        ("reward.json", '{"passed": true}', 1),
        *(("reward.txt", text, None) for text in ("", "\n", "nan", "inf", "1e999", "yes", "1\n1\n")),
        *(("reward.json", text, None) for text in ("{}", "1", "[1]", '{"reward": "1"}', '{"reward": NaN}')),
        ("reward.json", f'{{"reward": {10**400}}}', None),
        ("reward.json", "[" * 10_000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_reward_files(name, text, reward):
    assert parse_reward(name, text.encode())[0] == reward


def test_a_dockerfile_is_read_past_comments_stages_and_heredocs():
    steps = dockerfile.parse(
        "FROM a AS first\nUSER dev\nfrom b\nWORKDIR /srv\n"
        "RUN echo 'a <<EOF' \\\n# USER no\n && echo $((1<<N))\n"
        "RUN cat <<'EOF' >f\nUSER no\nEOF\nWORKDIR app\nENTRYPOINT [\"/start\"]\n"
    )
    assert dockerfile.facts_of(steps) == dockerfile.ImageFacts("/srv/app", "", ("/start",))
    assert dockerfile.needs_buildkit(steps) and not dockerfile.needs_buildkit(steps[:5])


@pytest.mark.index
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_harbors_own_model_reads_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(typing, "override", typing_extensions.override, raising=False)  # all it needs of 3.12
    with (
        runs.installed("toml==0.10.2", tmp_path / "toml"),
        runs.installed("harbor==0.26.0", tmp_path / "lib"),
    ):
        theirs = importlib.import_module("harbor.models.task.task").Task
        config = importlib.import_module("harbor.models.task.config")
        old = GREETING | {
            "task.toml": 'version = "1.0"\n[environment]\nstorage = "1.5G"\nallow_internet = false'
        }
        for number, task in enumerate((GREETING, SERVER, PYTHON, old, GREETING | {"task.toml": ""})):
            path = write_task(tmp_path / str(number), task)
            assert theirs.is_valid_dir(path)
            their, our = theirs(path), read_folder(path)
            assert our.instruction == their.instruction
            assert our.settings.agent.timeout_sec == their.config.agent.timeout_sec
            assert our.settings.verifier.timeout_sec == their.config.verifier.timeout_sec
            mine, other = our.settings.environment, their.config.environment
            assert (mine.memory_mb or mine.memory) == other.memory_mb
            assert (mine.storage_mb or mine.storage) == other.storage_mb
            assert (mine.docker_image or None, mine.workdir or None) == (other.docker_image, other.workdir)
            assert (mine.cpus, mine.build_timeout_sec) == (other.cpus, other.build_timeout_sec)
            assert our.settings.network == (other.network_mode.value == "public")
        for text in UNSUPPORTED.values():
            config.TaskConfig.model_validate_toml(text)  # so they are refused as unsupported, not as wrong
        for name in ("Environment", "Agent", "Verifier", "Solution", "Healthcheck", "Task"):
            known = getattr(settings, name.replace("Task", "Settings")).model_fields
            assert getattr(config, f"{name}Config").model_fields.keys() <= known.keys()
