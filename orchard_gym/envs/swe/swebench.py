"""SWE-bench rows, old and version 5, as tasks."""

import json
import re
import shlex
from pathlib import Path
from typing import Annotated, Any

import pydantic

from orchard_gym.core.task_files import Row, refuse_misspelt
from orchard_gym.core.tasks import Actions, JsonText, Task
from orchard_gym.envs.swe import runners
from orchard_gym.envs.swe.problem import Image, Problem, Repository

_TEST_TIMEOUT = 1800  # as in SWE-bench's own harness
_OFFICIAL_ACTIVATION = (
    "if [ -f /opt/miniconda3/bin/activate ]; then . /opt/miniconda3/bin/activate; conda activate testbed; fi"
)
_OWNER_AND_NAME = re.compile(r"[\w.-]+/[\w.-]+")
_GIT_URL = re.compile(r"(https?|git|ssh|file)://\S+|\w[\w.-]*@[\w.-]+:\S+")
_PROGRESS_MARK = re.compile(r"\[\s*\d+%\]")  # some published lists hold pieces of pytest's log
_MARKED_COMMAND = re.compile(r">>>>> Start Test Output'?\n(.*)\n[^\n]*>>>>> End Test Output", re.DOTALL)
_ACTIVATION_LINE = re.compile(r"(source|\.|conda activate|export(?! (LANG|LANGUAGE|LC_ALL)=)) ")

Texts = Annotated[list[str], JsonText]


class _Fields(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    instance_id: str = pydantic.Field(min_length=1)
    repo: str
    base_commit: str = pydantic.Field(pattern=r"^\w\S*$")
    problem_statement: str = pydantic.Field(min_length=1)
    FAIL_TO_PASS: Texts = pydantic.Field(min_length=1)
    PASS_TO_PASS: Texts = []
    patch: str = ""
    test_patch: str = ""
    version: str | None = None
    # Version 5.
    image: str | None = None
    eval_script: str = ""
    log_parser: str = ""
    # Ours.
    install: Texts | None = None
    test_command: str | None = None
    python: pydantic.StrictStr | None = pydantic.Field(None, pattern=r"^3\.\d+$")  # as a number, 3.10 is 3.1
    tags: Texts = []
    near_misses: Annotated[list[Actions], JsonText] = []
    split: Any = None


def swebench_task(row: Row) -> Task:
    refuse_misspelt(row, _Fields.model_fields)
    fields = _Fields.model_validate(row.fields)
    fail_to_pass, pass_to_pass = (
        [
            test_id.removeprefix("./")
            for test_id in dict.fromkeys(ids)
            if not _PROGRESS_MARK.fullmatch(test_id)
        ]
        for ids in (fields.FAIL_TO_PASS, fields.PASS_TO_PASS)
    )
    source = _source(fields, row.folder)
    # An eval_script is written for the row's image.
    marked = (
        _MARKED_COMMAND.search(fields.eval_script.replace("\r\n", "\n"))
        if isinstance(source, Image)
        else None
    )
    hints = " ".join([fields.instance_id, fields.repo, fields.log_parser, fields.test_command or ""])
    runner = runners.choose_runner(fail_to_pass, hints)
    if marked and not fields.test_command and not marked[1].startswith("tox "):  # tox hides our variables
        command = runners.single_process(runner, marked[1].strip())
    else:
        test_ids = [*fail_to_pass, *pass_to_pass]
        command = runners.command_for(
            runner, test_ids, test_patch=fields.test_patch, command=fields.test_command
        )
    problem = Problem(
        source=source,
        runner=runner,
        test_command=command,
        test_timeout=_TEST_TIMEOUT,
        fail_to_pass=fail_to_pass,
        pass_to_pass=pass_to_pass,
    )
    return Task(
        id=fields.instance_id,
        prompt=fields.problem_statement,
        tags=(*fields.tags, fields.repo.rstrip("/").rpartition("/")[2].removesuffix(".git")),
        data=json.loads(problem.model_dump_json()),
        near_misses=fields.near_misses,
        split=fields.split,
    )


def _source(fields: _Fields, folder: Path) -> Image | Repository:
    path = folder / Path(fields.repo).expanduser()
    is_named = bool(_OWNER_AND_NAME.fullmatch(fields.repo)) and fields.repo[0] != "." and not path.is_dir()
    describes_repository = fields.install is not None or (
        not fields.image and (fields.test_command or not is_named)
    )
    if not describes_repository:
        return _image(fields)
    return Repository(
        url=(not path.is_dir() and remote_url(fields.repo)) or str(path.resolve()),
        commit=fields.base_commit,
        version=fields.version,
        install=pip_arguments(fields.install or []),
        python=fields.python,
        patch=fields.patch,
        test_patch=fields.test_patch,
    )


def remote_url(repo: str) -> str | None:
    if _OWNER_AND_NAME.fullmatch(repo) and repo[0] != ".":
        return f"https://github.com/{repo}.git"
    return repo if _GIT_URL.fullmatch(repo) else None


def _image(fields: _Fields) -> Image:
    official = f"swebench/sweb.eval.x86_64.{fields.instance_id}:latest".replace("__", "_1776_").lower()
    # What follows the first `git apply` is the test patch's text.
    lines = [line.strip() for line in fields.eval_script.partition("git apply")[0].splitlines()]
    folders = [line[3:].strip() for line in lines if re.fullmatch(r"cd /[\w./-]+", line)]
    return Image(
        image=fields.image or official,
        workdir=folders[0] if folders else "/testbed",
        activate="\n".join(filter(_ACTIVATION_LINE.match, lines)) or _OFFICIAL_ACTIVATION,
        patch=fields.patch,
        test_patch=fields.test_patch,
    )


def pip_arguments(entries: list[str]) -> list[str]:
    arguments: list[str] = []
    for entry in entries:
        for word in shlex.split(entry) if entry.startswith("-") else [entry]:
            # Tests would import a copy of the repository, and never see the agent's changes.
            if re.fullmatch(r"\./?(\[.*\])?", word) and arguments[-1:] not in (["-e"], ["--editable"]):
                arguments.append("-e")
            arguments.append(word)
    return arguments
