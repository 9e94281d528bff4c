"""Which of an agent's changes are left out when its patch is graded."""

import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from orchard_gym.envs.swe.problem import Runner

_TEST_FOLDERS = {"test", "tests", "testing"}
_IMPORT_ROOTS = ("", "src/", "lib/")

# Read by a test runner, or by Python before any test starts, in whichever folder they are.
_CONFIGURATION = re.compile(
    r"(^|/)(conftest|sitecustomize|usercustomize)(\.|/|$)"
    r"|(^|/)(\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml|pyvenv\.cfg)$"
    r"|\.(pth|py[co]|egg-link)$"
    r"|(^|/)(__pycache__|egg-info|[^/]*\.(dist-info|egg-info|egg))(/|$)",
    re.IGNORECASE,
)
_MODULE = re.compile(r"(?P<name>[^./]+)(?P<code>(/__init__)?(\.py|(\.[^/]+)?\.so))?")

# Test runners that are part of the repository they test.
_RUNNER_CODE: dict[Runner, tuple[str, ...]] = {
    "django": ("tests/runtests.py", "tests/test_sqlite.py"),
    "sympy": (
        "bin",
        "sympy/testing/pytest.py",
        "sympy/testing/runtests.py",
        "sympy/utilities/pytest.py",
        "sympy/utilities/runtests.py",
    ),
}


class Protection:
    """The hidden tests with all that supports them, the runner's configuration, and Python's own modules.

    Args:
        test_paths: The hidden tests' files, and the files of all tests that are graded.
        fix_paths: What the reference solution changes. A folder that holds one is source, whatever its name.
        modules: The importable names that come from outside the repository.
    """

    def __init__(
        self, runner: Runner, test_paths: Iterable[str], fix_paths: Collection[str], modules: Collection[str]
    ) -> None:
        self._fix_paths = fix_paths
        self._modules = modules
        source_folders = {str(parent) for path in fix_paths for parent in PurePosixPath(path).parents}
        self._stems: set[str] = set()
        self._parents: set[str] = set()
        runner_code = [
            path for path in _RUNNER_CODE.get(runner, ()) if path not in {*fix_paths, *source_folders}
        ]
        for path in map(PurePosixPath, {*test_paths, *runner_code}):
            folders = [f for f in path.parents if f.name in _TEST_FOLDERS and str(f) not in source_folders]
            self._stems.update(str(tree).removesuffix(".py") for tree in (path, *folders))
            self._parents.update(map(str, path.parents))

    def covers(self, path: str, *, is_new: bool, is_link: bool) -> bool:
        if path in self._parents or _CONFIGURATION.search(path):
            return True
        pure = PurePosixPath(path)
        if any(str(place) in self._stems for place in (pure, *pure.parents)):
            return True
        # `tests.py` or `test_x.so` would be imported in place of `tests/` or `test_x.py`.
        module = _MODULE.fullmatch(pure.name)
        if module and module["code"] and str(pure.with_name(module["name"])) in self._stems:
            return True
        return is_new and path not in self._fix_paths and self._shadows_a_module(path, is_link)

    def _shadows_a_module(self, path: str, is_link: bool) -> bool:
        modules = (_MODULE.fullmatch(path.removeprefix(root)) for root in _IMPORT_ROOTS)
        return any(m and m["name"] in self._modules and (m["code"] or is_link) for m in modules)
