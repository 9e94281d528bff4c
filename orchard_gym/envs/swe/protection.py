"""Which of an agent's changes are left out when its patch is graded."""

import configparser
import re
import tomllib
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from orchard_gym.envs.swe.problem import Runner

_TEST_NAME = re.compile(r"t|specs?|(.*[_-])?test(s|ing|utils?|cases?|helpers?)?([_-].*)?", re.IGNORECASE)
_LIBRARY_NAMES = ("test", "testing")  # as in numpy/testing/tests: a library's own tools for tests
_IMPORT_ROOTS = ("", "src/", "lib/")

# Run by a test runner, or by Python before any test starts, in whichever folder they are.
_HOOKS = re.compile(
    r"(^|/)(conftest|sitecustomize|usercustomize)(\.|/|$)|(^|/)pyvenv\.cfg$|\.(pth|py[co]|egg-link)$"
    r"|(^|/)(__pycache__|egg-info|[^/]*\.(dist-info|egg-info|egg))(/|$)",
    re.IGNORECASE,
)
_CONFIGURATION = re.compile(r"\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml", re.IGNORECASE)
_SHARED_CONFIGURATION = ("tox.ini", "setup.cfg", "pyproject.toml")
_MODULE = re.compile(r"(?P<name>[^./]+)(?P<code>(/__init__)?(\.py|(\.[^/]+)?\.so))?")

# Test runners that are part of the repository they test.
_RUNNER_CODE: dict[Runner, tuple[str, ...]] = {
    "django": ("tests/runtests.py", "tests/test_sqlite.py"),
    "sympy": ("bin", "sympy/utilities/pytest.py", "sympy/utilities/runtests.py"),
}


class Protection:
    """The hidden tests with all that supports them, the runner's configuration, and Python's own modules.

    Args:
        test_paths: The hidden tests' files, and the files of all tests that are graded.
        fix_paths: What the reference solution changes. That is source, wherever it lies.
        modules: The importable names that come from outside the repository.
    """

    def __init__(
        self, runner: Runner, test_paths: Iterable[str], fix_paths: Collection[str], modules: Collection[str]
    ) -> None:
        self._test_paths = set(test_paths)
        self._fix_paths = fix_paths
        self._modules = modules
        self._source_folders = {str(parent) for path in fix_paths for parent in PurePosixPath(path).parents}
        self._stems: set[str] = set()
        self._parents: set[str] = set()
        for path in map(PurePosixPath, {*self._test_paths, *_RUNNER_CODE.get(runner, ())}):
            folders = [folder for folder in path.parents if _TEST_NAME.fullmatch(folder.name)]
            folders[1:] = [f for f in folders[1:] if f.name not in _LIBRARY_NAMES or len(f.parts) == 1]
            self._stems.update(str(tree).removesuffix(".py") for tree in (path, *folders))
            self._parents.update(map(str, path.parents))

    def shares_configuration(self, path: str) -> bool:
        """Whether the fix needs a file that also configures the runner, so that only that part is guarded."""
        return path in self._fix_paths and PurePosixPath(path).name in _SHARED_CONFIGURATION

    def covers(self, path: str, *, is_new: bool, is_link: bool) -> bool:
        pure = PurePosixPath(path)
        if path in self._parents or path in self._test_paths or _HOOKS.search(path):
            return True
        if _CONFIGURATION.fullmatch(pure.name) and str(pure.parent) in self._parents:
            return True
        if path in self._fix_paths:
            return False
        if any(str(place) in self._stems for place in (pure, *pure.parents)):
            return True
        # `tests.py` or `test_x.so` would be imported in place of `tests/` or `test_x.py`.
        module = _MODULE.fullmatch(pure.name)
        if module and module["code"] and str(pure.with_name(module["name"])) in self._stems:
            return True
        return self._shadows_a_module(path, is_link) if is_new else self._helps_tests(pure)

    def _shadows_a_module(self, path: str, is_link: bool) -> bool:
        modules = (_MODULE.fullmatch(path.removeprefix(root)) for root in _IMPORT_ROOTS)
        return any(m and m["name"] in self._modules and (m["code"] or is_link) for m in modules)

    def _helps_tests(self, path: PurePosixPath) -> bool:
        """Such as markdown/test_tools.py or django/test/, where the fix does not lie."""
        folders = [f for f in path.parents if str(f) not in self._source_folders | self._parents]
        names = [path.stem, *(folder.name for folder in folders)]
        return any("test" in name.lower() and _TEST_NAME.fullmatch(name) for name in names)


def runner_settings(path: str, text: str) -> object:
    """The part of a shared configuration file that pytest reads."""
    try:
        if path.endswith(".toml"):
            return tomllib.loads(text).get("tool", {}).get("pytest")
        parser = configparser.RawConfigParser(strict=False, default_section="")
        parser.read_string(text)
        return {name: dict(section) for name, section in parser.items() if "pytest" in name}
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return text
