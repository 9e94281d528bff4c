"""Build a Dockerfile without Docker: run its steps in a sandbox on its base image, and keep what changed."""

import contextlib
import dataclasses
import fnmatch
import io
import json
import posixpath
import shlex
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from orchard_gym.core import progress, storage
from orchard_gym.core.errors import Fault, ForkError
from orchard_gym.envs.swe.harbor import files
from orchard_gym.envs.swe.harbor.dockerfile import ImageFacts, Instruction, expand
from orchard_gym.envs.swe.harbor.files import Listing
from orchard_gym.envs.swe.harbor.folder import Folder
from orchard_gym.envs.swe.harbor.settings import is_image_name, is_root
from orchard_gym.envs.swe.harbor.shell import Shell, spec_workdir
from orchard_gym.sandboxes import copying, runtimes
from orchard_gym.sandboxes.execution import Execution, execute
from orchard_gym.sandboxes.protocol import GiB, Limits, Sandbox, SandboxSpec, SandboxWrecked

_VERSION = 1
_LIMITS = Limits(memory_bytes=8 * GiB, disk_bytes=12 * GiB, processes=2048)
_SCRATCH = "/.orchard-layer"
_WITHOUT_EFFECT = {"CMD", "EXPOSE", "LABEL", "MAINTAINER", "STOPSIGNAL", "HEALTHCHECK", "VOLUME"}
_STEPS = {"FROM", "ARG", "ENV", "WORKDIR", "RUN", "COPY", "ADD", "USER", "SHELL", "ENTRYPOINT"}
_ARCHIVES = (".tar", ".gz", ".tgz", ".bz2", ".tbz2", ".xz", ".txz", ".zst")


@dataclass(frozen=True)
class Layer:
    """What a Dockerfile adds to its base image, in the cache."""

    folder: Path
    facts: ImageFacts
    variables: dict[str, str]

    def apply(self, shell: Shell) -> None:
        if removed := (self.folder / "removed").read_bytes():
            shell.sandbox.write(_SCRATCH, removed)
            shell.check(f"xargs -0 rm -rf <{_SCRATCH} && rm {_SCRATCH}")
        for part in sorted(self.folder.glob("*.tar")):
            shell.sandbox.write(_SCRATCH, part.read_bytes())
            # Without root on the host, a sandbox has one user, who must then own everything.
            unpack = f"tar --numeric-owner -xpf {_SCRATCH} -C / || tar -xpof {_SCRATCH} -C /"
            shell.check(f"{{ {unpack}; }} && rm {_SCRATCH}")


def _needs_docker(folder: Folder, what: str) -> NoReturn:
    raise Fault(
        f"Only a Docker engine can build {folder.path.name}, whose Dockerfile has {what}. "
        "Use one, or name a built image in environment.docker_image.",
        code="image_unavailable",
    )


def base_of(folder: Folder) -> str:
    """The image that the Dockerfile starts from, if all of its steps can be run here."""
    arguments: dict[str, str] = {}
    base = ""
    for step in folder.dockerfile:
        if step.name not in _STEPS | _WITHOUT_EFFECT or (step.name == "FROM" and base):
            _needs_docker(folder, "several stages" if step.name == "FROM" else step.name)
        allowed = {"chown", "chmod", "link"} if step.name in ("COPY", "ADD") else {"platform"}
        if step.name in _STEPS and (flags := step.flags.keys() - allowed):
            _needs_docker(folder, f"{step.name} --{min(flags)}")
        if step.heredocs and (step.name != "RUN" or (step.heredocs.startswith("#!") and step.text[0] == "<")):
            _needs_docker(folder, f"{step.name} {step.text}")
        if step.name == "USER" and not is_root(step.text):
            _needs_docker(folder, f"USER {step.text}")
        with _expanding(folder):
            if step.name == "ARG" and not base:
                arguments |= dict(word.partition("=")[::2] for word in expand(step.text, arguments))
            elif step.name == "FROM" and not is_image_name(base := [*expand(step.text, arguments), ""][0]):
                _needs_docker(folder, f"FROM {base}")
    return base


@contextlib.contextmanager
def _expanding(folder: Folder) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        _needs_docker(folder, str(error))


def built(folder: Folder, runtime: str, base: str, facts: ImageFacts) -> Layer:
    """`facts` are the base image's."""
    context, name = folder.build_context(), folder.path.name

    def build(out: Path) -> None:
        spec = SandboxSpec(
            image=base,
            image_required=True,
            workdir=spec_workdir(facts.workdir),
            network=not storage.is_offline(),
            limits=_LIMITS,
        )
        with (
            progress.activity(f"Building the image of {name}"),
            contextlib.closing(runtimes.load_backend(runtime)(spec)) as sandbox,
            _expanding(folder),
        ):
            try:
                _Builder(folder, context, Shell.of(sandbox, facts.workdir), facts).build(out)
            except (OSError, SandboxWrecked, ForkError) as error:
                raise Fault(
                    f"The image of {name} cannot be built: {error}", code="image_unavailable"
                ) from None

    out = storage.cached("harbor-layers", storage.digest_of(_VERSION, runtime, files.digest(context)), build)
    saved = json.loads((out / "layer.json").read_text())
    saved["facts"]["entrypoint"] = tuple(saved["facts"]["entrypoint"])
    return Layer(out, ImageFacts(**saved["facts"]), saved["variables"])


@dataclass
class _Files:
    """A sandbox as `copying` wants it."""

    sandbox: Sandbox

    def execute(self, script: str, *, timeout: float) -> Execution:
        return execute(self.sandbox, "/", script, timeout=timeout, max_output=4000)

    def read(self, path: str, *, max_bytes: int) -> bytes:
        return self.sandbox.read(path, max_bytes=max_bytes)

    def write(self, path: str, data: bytes) -> None:
        self.sandbox.write(path, data)


class _Builder:
    def __init__(self, folder: Folder, context: Listing, shell: Shell, facts: ImageFacts) -> None:
        self._steps, self._context, self._shell = folder.dockerfile, context, shell
        self._facts = facts
        self._deadline = time.monotonic() + folder.settings.environment.build_timeout_sec
        self._interpreter = ["/bin/sh", "-c"]
        self._early_arguments: dict[str, str] | None = None
        self._arguments: dict[str, str] = {}
        self._variables: dict[str, str] = {}

    def build(self, out: Path) -> None:
        sandbox = self._shell.sandbox
        before = copying._entries(_Files(sandbox), ())
        for step in self._steps:
            try:
                self._take(step)
            except OSError as error:
                raise OSError(f"{step.name} {step.text[:200]}: {error}") from None
        after = copying._entries(_Files(sandbox), ())
        kinds = {name: stat.S_IFMT(entry.mode) for name, entry in after.items()}
        gone = [name for name, entry in before.items() if kinds.get(name) != stat.S_IFMT(entry.mode)]
        (out / "removed").write_bytes(b"\0".join(n for n in gone if copying._is_in_a_folder(n, after)))
        changed = sorted(name for name, entry in after.items() if entry != before.get(name))
        for number, names in enumerate(copying._batches(changed, after)):
            sandbox.write(f"{_SCRATCH}.list", b"\0".join(b"." + name for name in names))
            self._shell.check(
                f"cd / && xargs -0 tar --no-recursion --numeric-owner -cf {_SCRATCH} <{_SCRATCH}.list"
            )
            (out / f"{number:06}.tar").write_bytes(sandbox.read(_SCRATCH, max_bytes=_LIMITS.disk_bytes))
        saved = {"facts": dataclasses.asdict(self._facts), "variables": self._variables}
        (out / "layer.json").write_text(json.dumps(saved))

    @property
    def _known(self) -> dict[str, str]:
        return {**self._arguments, **self._shell.variables, **self._variables}

    def _take(self, step: Instruction) -> None:
        if step.name == "FROM":
            self._early_arguments, self._arguments = self._arguments, {}
        elif step.name == "ARG":
            for name, is_set, value in (word.partition("=") for word in expand(step.text, self._known)):
                if is_set or name in (self._early_arguments or {}):
                    self._arguments[name] = value if is_set else (self._early_arguments or {})[name]
        elif step.name == "ENV":
            name, value = [*step.text.split(None, 1), ""][:2]
            if "=" in name:
                self._variables |= dict(word.partition("=")[::2] for word in expand(step.text, self._known))
            else:
                self._variables[name] = "".join(expand(value, self._known, split=False))
        elif step.name == "WORKDIR":
            workdir = self._absolute("".join(expand(step.text, self._known, split=False)))
            self._shell.check(f"mkdir -p {shlex.quote(workdir)}")
            self._facts = dataclasses.replace(self._facts, workdir=workdir)
        elif step.name == "SHELL":
            self._interpreter = step.words or self._interpreter
        elif step.name == "USER":
            self._facts = dataclasses.replace(self._facts, user=step.text)
        elif step.name == "ENTRYPOINT":
            self._facts = dataclasses.replace(self._facts, entrypoint=tuple(self._command(step)))
        elif step.name == "RUN":
            self._run(step)
        elif step.name in ("COPY", "ADD"):
            self._copy(step)

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._facts.workdir, path))

    def _command(self, step: Instruction) -> list[str]:
        if step.words is not None:
            return step.words
        if step.heredocs and step.text.startswith("<<") and " " not in step.text:
            return [*self._interpreter, step.heredocs.rstrip("\n").rpartition("\n")[0]]
        return [*self._interpreter, f"{step.text}\n{step.heredocs}" if step.heredocs else step.text]

    def _run(self, step: Instruction) -> None:
        script = f"cd {shlex.quote(self._facts.workdir)} && {shlex.join(self._command(step))}"
        left = max(self._deadline - time.monotonic(), 0.001)
        if (result := self._shell.run(script, timeout=left, variables=self._known)).exit_code:
            ending = "build_timeout_sec is up" if result.timed_out else f"exit code {result.exit_code}"
            raise OSError(f"{ending}.\n{result.output[-2000:].strip()}")

    def _copy(self, step: Instruction) -> None:
        words = step.words and ["".join(expand(word, self._known, split=False)) for word in step.words]
        *patterns, target = words or expand(step.text, self._known) or [""]
        sources = [name for pattern in patterns for name in self._matches(step, pattern)]
        if not sources:
            raise OSError("it matches no file.")
        into, chosen = self._absolute(target), Listing()
        is_folder = target.endswith("/") or not self._shell.run(f"[ -d {shlex.quote(into)} ]").exit_code
        for source in sources:
            if not source or stat.S_ISDIR(self._context[source].status.st_mode):
                prefix = source and f"{source}/"
                chosen |= {
                    n.removeprefix(prefix): e for n, e in self._context.items() if n.startswith(prefix)
                }
            elif not self._context[source].is_file or (step.name == "ADD" and source.endswith(_ARCHIVES)):
                raise NotImplementedError(f"{step.name} {source}")
            elif is_folder or len(sources) > 1:
                chosen[posixpath.basename(source)] = self._context[source]
            else:
                into, name = posixpath.split(into)
                chosen[name] = self._context[source]
        if not chosen:
            self._shell.check(f"mkdir -p {shlex.quote(into)}")
            return
        files.write_tar(chosen, buffer := io.BytesIO())
        self._shell.unpack(buffer.getvalue(), into)
        for flag, program in (("chown", "chown -h"), ("chmod", "chmod")):
            if value := "".join(expand(step.flags.get(flag, ""), self._known)):
                self._shell.sandbox.write(_SCRATCH, "\0".join(f"{into}/{name}" for name in chosen).encode())
                self._shell.check(f"xargs -0 {program} {shlex.quote(value)} <{_SCRATCH} && rm {_SCRATCH}")

    def _matches(self, step: Instruction, pattern: str) -> list[str]:
        if "://" in pattern or pattern.startswith("git@"):
            raise NotImplementedError(f"{step.name} {pattern}")
        if not (path := posixpath.normpath("/" + pattern.lstrip("/"))[1:]):
            return [""]
        depth = path.count("/")
        found = [
            name for name in self._context if name.count("/") == depth and fnmatch.fnmatchcase(name, path)
        ]
        if not found and set(path).isdisjoint("*?["):
            raise OSError(f"environment/ has no {path}.")
        return found
