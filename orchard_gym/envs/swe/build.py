"""Set a task up once, in a sandbox, and keep the result in the cache as archives."""

import contextlib
import dataclasses
import functools
import json
import shlex
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchard_gym.core import progress, storage
from orchard_gym.core.errors import Fault
from orchard_gym.envs.swe import git
from orchard_gym.envs.swe.problem import Bugged, Files, Image, Problem, Repository, Runner, Source
from orchard_gym.envs.swe.recipes import ENV, HOME, INPUT, Recipe, recipe_for, to_tar
from orchard_gym.sandboxes import runtimes
from orchard_gym.sandboxes.protocol import (
    DEFAULT_IMAGE,
    FILE_TIME,
    GiB,
    Limits,
    Sandbox,
    SandboxSpec,
    SandboxWrecked,
)

BASE_GIT = f"{HOME}/base.git"
PROBE_FOLDER = Path(__file__).with_name("probe")

_LAYOUT_VERSION = 1  # raise it when set-up changes, so that older builds are not used
_SETUP_LIMITS = Limits(memory_bytes=16 * GiB, disk_bytes=12 * GiB, processes=2048)
_SETUP_TIMEOUT = 3600
# Without bytecode files, an edit within the same second as the last one is never missed.
_FIXED = {
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONHASHSEED": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONIOENCODING": "utf-8",
}
_COMMITTER = {
    f"GIT_{role}_{name}": value
    for role in ("AUTHOR", "COMMITTER")
    for name, value in {"NAME": "orchard", "EMAIL": "orchard@localhost", "DATE": f"{FILE_TIME} +0000"}.items()
}
_SHELLS_OWN = ("_", "PWD", "OLDPWD", "SHLVL")
_NEVER_IN_A_PATCH = "__pycache__/\n*.py[co]\n.pytest_cache/\n.hypothesis/\n.mypy_cache/\n.ruff_cache/\n"

# The old repository may hold the future, so one commit is made anew from its list of files.
_ONE_COMMIT = f"""
    git -c safe.directory='*' ls-files -z -co --exclude-standard -X {INPUT}/exclude >{INPUT}/paths
    rm -rf .git
    git init -q --template= && git symbolic-ref HEAD refs/heads/main
    mkdir .git/info && cp {INPUT}/exclude {INPUT}/attributes .git/info
    git config user.name agent && git config user.email agent@localhost && git config gc.auto 0
    git update-index --add --remove -z --stdin <{INPUT}/paths 2>/dev/null ||
        xargs -0 -n 1 git update-index --add --remove -- <{INPUT}/paths 2>/dev/null || true
    git commit -q --allow-empty -m 'Initial commit' && git repack -adq
"""
_SETTLE = f"""
    git config core.checkStat minimal && git config core.trustctime false
    python -I {INPUT}/settle.py {FILE_TIME} "$own_env" .
    git update-index -q --refresh
    touch -r .git/HEAD .git/index .git
"""
_LIST_MODULES = """
import pkgutil, sys
outside = [path for path in sys.path if path and not (path + "/").startswith(sys.argv[1] + "/")]
print("pytest _pytest", *[module[1] for module in pkgutil.iter_modules(outside)])
"""


@dataclass(frozen=True)
class Build:
    """A task that is ready to start.

    Attributes:
        key: Names this build in the cache.
        ignored_fix_paths: New files of the reference solution that .gitignore covers.
        modules: The importable names that come from outside the repository.
    """

    key: str
    runtime: str
    spec: SandboxSpec
    modules: frozenset[str]
    fix: bytes
    fix_paths: tuple[str, ...]
    ignored_fix_paths: tuple[str, ...]
    tests: bytes
    test_paths: tuple[str, ...]

    def start(self, limits: Limits) -> Sandbox:
        return runtimes.load_backend(self.runtime)(dataclasses.replace(self.spec, limits=limits))

    def __deepcopy__(self, memo: object) -> "Build":
        return self


def check(sandbox: Sandbox, script: str, doing: str, *, code: str = "setup_failed") -> str:
    """Run our own script, at a time when no agent can be to blame for its failing."""
    try:
        result = sandbox.run(script, timeout=_SETUP_TIMEOUT, max_output=1_000_000)
    except SandboxWrecked as error:
        raise Fault(f"{doing} failed: {error}", code=code) from None
    if result.exit_code:
        why = "timed out" if result.timed_out else "failed"
        raise Fault(f"{doing} {why}:\n{result.output[-3000:].strip()}", code=code)
    return result.output


def prepare(task_id: str, problem: Problem, runtime: str) -> Build:
    """The task's build for this runtime, from the cache or made now."""
    return prepare_source(task_id, problem.source, problem.runner, runtime)


def prepare_source(task_id: str, source: Source, runner: Runner, runtime: str) -> Build:
    if isinstance(source, Repository):
        source = source.model_copy(update={"commit": git.pin(source.url, source.commit)})
    if isinstance(source, Image):
        bare = SandboxSpec(image=source.image, image_required=True, workdir=source.workdir)
    else:
        python = source.python if isinstance(source, Repository) else None
        bare = SandboxSpec(image=f"python:{python}" if python else DEFAULT_IMAGE, python=python)
    runtime, identity = _identify(runtime, bare.image, bare.image_required, bare.python, bare.workdir)
    if isinstance(source, Bugged):
        release = prepare_source(source.release.before.name, source.release, runner, runtime)
        bare = dataclasses.replace(bare, archives={ENV: _env_of(release)}, variables=release.spec.variables)

    def build(folder: Path) -> None:
        version = () if bare.image_required else tuple(map(int, identity.split()[:2]))
        recipe = recipe_for(source, python=version, needs_pytest=runner == "pytest")
        variables = _FIXED | _COMMITTER | recipe.variables | dict(bare.variables)
        spec = dataclasses.replace(
            bare,
            writable=(_own_folder(bare),),
            variables=variables,
            network=recipe.network,
            limits=_SETUP_LIMITS,
        )
        is_quick = isinstance(source, Files | Bugged)
        with (
            contextlib.nullcontext() if is_quick else progress.activity(f"Setting up {task_id}"),
            contextlib.closing(runtimes.load_backend(runtime)(spec)) as sandbox,
        ):
            try:
                _set_up(sandbox, recipe, bare, folder)
            except (OSError, SandboxWrecked) as error:
                raise Fault(f"Setting up {task_id} failed: {error}", code="setup_failed") from error

    key = storage.digest_of(_LAYOUT_VERSION, runtime, identity, runner, source.model_dump_json())
    return _load(storage.cached("builds", key, build), runtime, bare)


def _env_of(build: Build) -> Path:
    """Its Python env alone, without the first commit that lies beside it."""

    def cut(folder: Path) -> None:
        with tarfile.open(build.spec.archives[HOME]) as home, tarfile.open(folder / "env.tar", "w") as env:
            for member in home:
                if f"{member.name}/".startswith("./env/"):
                    content = home.extractfile(member) if member.isfile() else None
                    member.name, member.pax_headers = f".{member.name.removeprefix('./env')}", {}
                    env.addfile(member, content)

    return storage.cached("envs", build.key, cut) / "env.tar"


def _own_folder(bare: SandboxSpec) -> str:
    """What a build keeps outside the repository."""
    return BASE_GIT if ENV in bare.archives else HOME


@functools.cache
def _identify(
    runtime: str, image: str, image_required: bool, python: str | None, workdir: str
) -> tuple[str, str]:
    """Choose the runtime by starting a sandbox, and name what a build made there depends on."""
    spec = SandboxSpec(image=image, image_required=image_required, python=python, workdir=workdir)
    runtime, sandbox = runtimes.start_first(runtime, spec)
    with contextlib.closing(sandbox):
        check(sandbox, "git --version", f"SWE tasks need git in the sandbox ({runtime}). Running it")
        if image_required:
            doing = f"Reading the repository at {workdir} in {image}"
            return runtime, check(sandbox, "git -c safe.directory='*' rev-parse HEAD", doing)
        code = "import os, sys; print(*sys.version_info[:2], sys.version, os.path.realpath(sys.executable))"
        return runtime, check(sandbox, f"python3 -c '{code}'", "Running python3 in the sandbox")


def _set_up(sandbox: Sandbox, recipe: Recipe, bare: SandboxSpec, folder: Path) -> None:
    def step(script: str, doing: str) -> str:
        return check(sandbox, f"set -e\ncd {shlex.quote(bare.workdir)}\n{script}", doing)

    def exported() -> set[tuple[str, str]]:
        entries = step("cat /proc/self/environ", "Reading the environment").split("\0")
        pairs = (entry.partition("=")[::2] for entry in entries)
        return {(name, value) for name, value in pairs if name.isidentifier() and name not in _SHELLS_OWN}

    files = recipe.files | {
        "exclude": _NEVER_IN_A_PATCH.encode(),
        "attributes": git.RAW_ATTRIBUTES.encode(),
        "settle.py": (PROBE_FOLDER / "settle.py").read_bytes(),
    }
    sandbox.write(f"{INPUT}/all.tar", to_tar({name: (content, 0o644) for name, content in files.items()}))
    step(f"tar -xof {INPUT}/all.tar -C {INPUT}", "Copying the task's files")
    before = exported()
    # Not under `set -e`, which activation scripts are not written for.
    step(f"set +e\n{recipe.install}" if bare.image_required else recipe.install, "Installing the repository")
    activated = dict(sorted(exported() - before))
    modules = step(f'python -I -c {shlex.quote(_LIST_MODULES)} "$PWD"', "Listing Python's modules").split()
    settle = f"own_env={'' if ENV in bare.archives else ENV}{_SETTLE}"
    step(_ONE_COMMIT if bare.image_required else _ONE_COMMIT + settle, "Making a one-commit repository")

    step(f"mkdir -p {BASE_GIT}; cp -a .git/. {BASE_GIT}", "Saving the first commit")
    for name, path in (("home", _own_folder(bare)), ("workspace", ".git" if bare.image_required else ".")):
        step(f"tar -cf {INPUT}/out.tar -C {path} .", "Saving the environment")
        (folder / f"{name}.tar").write_bytes(
            sandbox.read(f"{INPUT}/out.tar", max_bytes=_SETUP_LIMITS.disk_bytes)
        )

    # Only now, so that neither reaches the archives or git's objects in them.
    # A conftest.py is never the fix, and no agent may write one, so the reference's goes with the tests.
    hooks = f"git apply --index --include=conftest.py --include='*/conftest.py' {INPUT}/fix.out || :"
    facts: dict[str, Any] = {"variables": dict(bare.variables) | activated | _FIXED, "modules": modules}
    for name, script, label in (
        ("fix", recipe.fix, "patch"),
        ("tests", f"{{ {recipe.tests or ':'}; }} && {{ {hooks}; }}", "test_patch"),
    ):
        diff = f"git diff --cached --no-renames --binary >{INPUT}/{name}.out"
        paths = step(
            f"{{ {script or ':'}; }} >{INPUT}/log 2>&1 || {{ cat {INPUT}/log; exit 1; }}\n"
            f"{diff}; git diff --cached --no-renames --name-only -z; git reset -q --hard",
            f"Applying the task's {label}",
        )
        facts[name] = paths.split("\0")[:-1]
        (folder / f"{name}.patch").write_bytes(sandbox.read(f"{INPUT}/{name}.out"))
    ignored = f"printf '%s\\0' {shlex.join(facts['fix'] or ['.'])} | git check-ignore -z --stdin || :"
    facts["ignored"] = step(ignored, "Reading .gitignore").split("\0")[:-1]
    (folder / "facts.json").write_text(json.dumps(facts))


def _load(folder: Path, runtime: str, bare: SandboxSpec) -> Build:
    facts = json.loads((folder / "facts.json").read_text())
    workspace = f"{bare.workdir}/.git" if bare.image_required else bare.workdir
    return Build(
        key=folder.name,
        runtime=runtime,
        spec=dataclasses.replace(
            bare,
            archives={
                workspace: folder / "workspace.tar",
                _own_folder(bare): folder / "home.tar",
                **bare.archives,
            },
            variables=facts["variables"],
        ),
        modules=frozenset(facts["modules"]),
        fix=(folder / "fix.patch").read_bytes(),
        fix_paths=tuple(facts["fix"]),
        ignored_fix_paths=tuple(facts["ignored"]),
        tests=(folder / "tests.patch").read_bytes(),
        test_paths=tuple(facts["tests"]),
    )
