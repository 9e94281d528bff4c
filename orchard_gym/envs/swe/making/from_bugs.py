"""Injected bugs as SWE-bench rows. Each gets a commit, in a repository beside the file."""

import contextlib
import re
from collections.abc import Generator
from pathlib import Path

from orchard_gym.core import progress
from orchard_gym.core.errors import InputError
from orchard_gym.envs.swe import git
from orchard_gym.envs.swe.edits import Edit, Tree, edited
from orchard_gym.envs.swe.making import trials
from orchard_gym.envs.swe.making.confirming import Confirmer
from orchard_gym.envs.swe.making.injecting import Bug, Injector
from orchard_gym.envs.swe.making.journal import in_order
from orchard_gym.envs.swe.making.maker import Maker, Row, has_installed_copy
from orchard_gym.envs.swe.making.repository import diff
from orchard_gym.envs.swe.making.rewriting import Reporter
from orchard_gym.envs.swe.making.source import is_test_path
from orchard_gym.envs.swe.making.suite import Suite, TestCode, survey
from orchard_gym.sandboxes.protocol import FILE_TIME

_SLOW_SECONDS = 2.0
_NOT_THE_PRODUCT = re.compile(
    r"(docs?|examples?|scripts?|benchmarks?|build)/|setup\.py$|(.*/)?(site|user)customize\.py$"
)


def outcomes(maker: Maker, reporter: Reporter | None) -> Generator[Row | str, None, None]:
    tree, source = maker.repo.tree(maker.head), maker.source(maker.head, maker.install_at(maker.head))
    build = maker.build(source)
    with contextlib.closing(trials.start(build)) as warm:
        with progress.activity(f"Running the tests of {maker.repo.name} {maker.repeats} times"):
            trials.run_or_fault(warm, [trials.Trial(maker.tests, only=[])])
            suite = Suite.model_validate(
                maker.journal.once(
                    "suite",
                    lambda: survey(
                        warm,
                        build,
                        source,
                        TestCode(tree),
                        maker.tests,
                        repeats=maker.repeats,
                        slow_seconds=_SLOW_SECONDS,
                    ).model_dump(),
                )
            )
        test_files = {
            *trials.files_of(list(suite.tests)),
            *(place[0] for place in suite.tests.values() if place),
        }
        sources = [
            path
            for path in suite.lines
            if path in tree
            and path not in test_files
            and not (is_test_path(path) or _NOT_THE_PRODUCT.match(path))
        ]
        if not sources:
            raise InputError(
                f"The tests of {maker.repo.name} run none of its own Python source, so they can catch no bug."
            )
        if not (sources := [path for path in sources if not has_installed_copy(build, path)]):
            raise InputError(
                f"The sandbox has another copy of {maker.repo.name}, where an agent could read each fix. "
                "If pytest needs it, `--install .` replaces it."
            )
        commits = Commits(maker)
        injector = Injector(
            maker.repo.name, tree, sources, suite, warm, maker.journal, maker.repeats, maker.seed
        )

        confirmer = Confirmer(build, source, maker.journal)

        def kept_by(bug: Bug) -> list[str]:
            return [name for name in suite.tests if name not in bug.fail_to_pass]

        def confirmed(bug: Bug | str) -> tuple[Bug, str] | str:
            if isinstance(bug, str):
                return bug
            commit = commits.add(bug.key, edited(tree, [*bug.edits, *bug.hidden]))
            return confirmer.objection(bug, kept_by(bug), commits.forth(commit, bug.edits)) or (bug, commit)

        def row_for(bug: Bug, commit: str) -> Row:
            patch, test_patch = (commits.back(commit, edits) for edits in (bug.edits, bug.hidden))
            own = source.model_copy(update={"commit": commit, "patch": patch, "test_patch": test_patch})
            written = reporter and maker.journal.once(
                f"{bug.key} statement", lambda: reporter.write(maker.repo.name, bug)
            )
            tags = ["inject", *bug.tags, *["model-written"] * bool(written)]
            row = maker.row(own, f"{maker.repo.name}-bug-{bug.key}", written or bug.statement, tags)
            return row | {
                "repo": f"./{commits.folder.name}",
                "FAIL_TO_PASS": bug.fail_to_pass,
                "PASS_TO_PASS": kept_by(bug),
            }

        with (
            contextlib.closing(injector.outcomes(maker.concurrency)) as found,
            contextlib.closing(in_order(confirmed, found, maker.concurrency)) as checked,  # type: ignore[type-var]
        ):
            yield from (each if isinstance(each, str) else row_for(*each) for each in checked)


def commits_folder(out: Path) -> Path:
    return out.with_name(f"{out.name}.git")


class Commits:
    """Each has no parent, and the same bug always has the same id."""

    def __init__(self, maker: Maker) -> None:
        self.folder, self._head = commits_folder(maker.out).absolute(), maker.head
        self.folder.mkdir(exist_ok=True)
        for left_by_a_kill in self.folder.rglob("*.lock"):
            left_by_a_kill.unlink()
        self._git("init", "-q", "--bare", "--template=")
        if git.run(str(self.folder), "rev-parse", "--verify", "refs/heads/original").returncode:
            self._git(
                "fetch", "-q", "--depth=1", "--", maker.repo.folder, f"{maker.head}:refs/heads/original"
            )
        self._tree = self._git("rev-parse", f"{maker.head}^{{tree}}").decode().strip()

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        return git.check(str(self.folder), *arguments, given=given)

    def add(self, key: str, files: Tree) -> str:
        head = (
            f"commit refs/heads/bug-{key}\nmark :1\ncommitter orchard <orchard@localhost> {FILE_TIME} +0000\n"
        )
        script = f'{head}data 0\nM 040000 {self._tree} ""\n'.encode()
        for path, (content, mode) in sorted(files.items()):
            quoted = b"".join(b"\\%03o" % byte for byte in path.encode(errors="surrogateescape"))
            script += b'M 100%o inline "%b"\ndata %d\n%b\n' % (mode, quoted, len(content), content)
        return (
            self._git("fast-import", "--quiet", "--force", given=script + b"\nget-mark :1\n").decode().strip()
        )

    def forth(self, commit: str, edits: list[Edit]) -> str:
        """The patch that makes these edits."""
        return diff(str(self.folder), self._head, commit, sorted({edit.path for edit in edits}))

    def back(self, commit: str, edits: list[Edit]) -> str:
        """The patch that undoes them."""
        return diff(str(self.folder), commit, self._head, sorted({edit.path for edit in edits}))
