"""From each kind of source to the files and shell scripts that set it up."""

import io
import shlex
import tarfile
from dataclasses import dataclass, field

from orchard_gym.envs.swe import git, index
from orchard_gym.envs.swe.edits import Tree, edited
from orchard_gym.envs.swe.problem import Bugged, Distribution, Files, Image, Release, Repository, Source

INPUT = "/tmp/orchard-input"
HOME = "/opt/orchard"  # the task's Python env, and the repository as it started
ENV = f"{HOME}/env"

PYTEST_WHEELS = [
    Distribution(name=name, version=version, sha256=sha256)
    for name, version, sha256 in (
        ("iniconfig", "2.1.0", "9deba5723312380e77435581c6bf4935c94cbfab9b1ed33ef8d238ea168eb760"),
        ("packaging", "25.0", "29572ef2b1f17581046b3a2227d5c611fb25ec70ca1ba8554b24b0e69331a484"),
        ("pluggy", "1.6.0", "e920276dd6813095e9377c0bc5566d94c932c33b27a3e3945d8389c374dd4746"),
        ("pygments", "2.19.2", "86540386c03d588bb81d44bc3928634ff26449851e99741617ecb9037ee5ec0b"),
        ("pytest", "8.4.2", "872f880de3fc3a5bdc88a11b39c9710c3497a547cfa9320bc3c5e62fbf272e79"),
    )
]


@dataclass
class Recipe:
    """Scripts run in the repository's folder, with `files` in `INPUT`.

    `install` makes the repository ready. `fix` and `tests` each stage their change in git's index.
    """

    files: dict[str, bytes] = field(default_factory=dict)
    install: str = ""
    fix: str = ""
    tests: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    network: bool = False


def to_tar(tree: Tree) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, (content, mode) in sorted(tree.items()):
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(content), mode
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def recipe_for(source: Source, *, python: tuple[int, ...], needs_pytest: bool) -> Recipe:
    """Download what the source needs, and say how to put it together."""
    if isinstance(source, Files):
        return _from_files(source)
    if isinstance(source, Release):
        return _from_release(source)
    if isinstance(source, Bugged):
        return _from_bugged(source)
    recipe = _from_repository(source, python, needs_pytest) if isinstance(source, Repository) else Recipe()
    recipe.fix = _stage_patch(recipe, "fix", source.patch)
    recipe.tests = _stage_patch(recipe, "tests", source.test_patch)
    if isinstance(source, Image):
        recipe.install = source.activate
    return recipe


def _new_recipe(repository: bytes, import_roots: list[str]) -> Recipe:
    roots = " ".join(map(shlex.quote, import_roots))
    install = f"""
        tar -xof {INPUT}/repository.tar
        git init -q --template= && git add -A -f
        python3 -m venv --without-pip {ENV}
        export PATH={ENV}/bin:$PATH VIRTUAL_ENV={ENV}
        site=$(echo {ENV}/lib/python*/site-packages)
        for root in {roots}; do [ ! -d "$root" ] || (cd "$root" && pwd); done >"$site/workspace.pth"
    """
    return Recipe(files={"repository.tar": repository}, install=install)


def _add_wheels(recipe: Recipe, wheels: list[Distribution]) -> None:
    """Install pure-Python wheels, pytest among them, by unpacking: no pip and no network."""
    for wheel in wheels:
        recipe.files[f"{wheel.sha256}.whl"] = index.wheel(wheel).read_bytes()
        recipe.install += f'python -m zipfile -e {INPUT}/{wheel.sha256}.whl "$site"\n'
    recipe.files["pytest"] = (
        f"#!{ENV}/bin/python\nimport pytest\n\nraise SystemExit(pytest.console_main())\n".encode()
    )
    recipe.install += f"cp {INPUT}/pytest {ENV}/bin && chmod +x {ENV}/bin/pytest\n"


def _stage_files(recipe: Recipe, name: str, written: Tree, removed: list[str]) -> str:
    if not written and not removed:
        return ""
    recipe.files[f"{name}.tar"] = to_tar(written)
    recipe.files[f"{name}.paths"] = "".join(f"{path}\0" for path in (*removed, *written)).encode()
    return (
        f"xargs -0 rm -f -- <{INPUT}/{name}.paths && tar -xmof {INPUT}/{name}.tar && "
        f"git update-index --add --remove --replace -z --stdin <{INPUT}/{name}.paths"
    )


def _stage_patch(recipe: Recipe, name: str, patch: str) -> str:
    if not patch.strip():
        return ""
    if patch.count("\n") == patch.count("\r\n"):  # saved on Windows: even the headers end in CRLF
        patch = patch.replace("\r\n", "\n")
    recipe.files[f"{name}.patch"] = (patch if patch.endswith("\n") else patch + "\n").encode(
        "utf-8", "surrogateescape"
    )
    file = f"{INPUT}/{name}.patch"
    return (
        f"git apply --index --whitespace=nowarn {file} || git apply --index --ignore-whitespace {file} || "
        f"{{ patch -p1 --forward --batch --fuzz=5 --no-backup-if-mismatch -i {file} && git add -A; }}"
    )


def _from_files(source: Files) -> Recipe:
    def tree(texts: dict[str, str]) -> Tree:
        return {path: (text.encode(), 0o644) for path, text in texts.items()}

    recipe = _new_recipe(to_tar(tree(source.repository)), ["."])
    recipe.fix = _stage_files(recipe, "fix", tree(source.fix), [])
    recipe.tests = _stage_files(recipe, "tests", tree(source.tests), [])
    return recipe


def read_sdist(release: Distribution) -> Tree:
    tree = {}
    with tarfile.open(index.sdist(release)) as archive:
        for member in archive:
            name = member.name.removeprefix("./").partition("/")[2]
            if member.isfile() and not name.endswith(".pyc") and (file := archive.extractfile(member)):
                tree[name] = file.read(), 0o755 if member.mode & 0o100 else 0o644
    return tree


def is_under(path: str, folders: list[str]) -> bool:
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)


def _from_release(source: Release) -> Recipe:
    before, after = read_sdist(source.before), read_sdist(source.after)
    recipe = _new_recipe(to_tar(before), [source.import_root])
    _add_wheels(recipe, [*PYTEST_WHEELS, *source.wheels])
    # Projects ask for plugins, such as coverage, and libraries that the graded tests do not need.
    recipe.install += "export PYTEST_ADDOPTS='-o addopts= --color=no --continue-on-collection-errors'\n"
    # Enough of an installed package for importlib.metadata, with no build step run.
    metadata = shlex.quote(f"{source.before.name.replace('-', '_')}-{source.before.version}.dist-info")
    recipe.install += f'mkdir "$site"/{metadata} && cp PKG-INFO "$site"/{metadata}/METADATA\n'

    def stage(name: str, folders: list[str], except_for: list[str]) -> str:
        paths = [
            path for path in {*before, *after} if is_under(path, folders) and not is_under(path, except_for)
        ]
        written = {path: after[path] for path in paths if path in after and after[path] != before.get(path)}
        return _stage_files(recipe, name, written, sorted(path for path in paths if path not in after))

    recipe.fix = stage("fix", source.source, source.tests)
    recipe.tests = stage("tests", source.tests, [])
    return recipe


def _from_bugged(source: Bugged) -> Recipe:
    """Its Python env is the release's, which all its bugs share. That holds none of the library's code."""
    tree = read_sdist(source.release.before)
    bugged, without_tests = edited(tree, source.bug), edited(tree, source.hidden)
    install = f"tar -xof {INPUT}/repository.tar\ngit init -q --template= && git add -A -f\n"
    recipe = Recipe(files={"repository.tar": to_tar({**tree, **bugged, **without_tests})}, install=install)
    recipe.fix = _stage_files(recipe, "fix", {path: tree[path] for path in bugged}, [])
    recipe.tests = _stage_files(recipe, "tests", {path: tree[path] for path in without_tests}, [])
    return recipe


def _from_repository(source: Repository, python: tuple[int, ...], needs_pytest: bool) -> Recipe:
    recipe = _new_recipe(git.export(source.url, source.commit), ["src", "."])
    if not source.install and (python >= (3, 11) or not needs_pytest):
        if needs_pytest:
            _add_wheels(recipe, PYTEST_WHEELS)
        return recipe
    index.require_online(f"The Python env of {source.url}")
    recipe.network = True
    recipe.variables = index.sandbox_variables()
    recipe.files["pip.whl"] = index.pip_wheel(python).read_bytes()
    if authorities := index.certificates():
        recipe.files["authorities.pem"] = authorities.read_bytes()
        for name in ("PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"):
            recipe.variables[name] = f"{INPUT}/authorities.pem"
    pip = f"python {INPUT}/pip.whl/pip install -q --no-cache-dir --no-compile --disable-pip-version-check"
    recipe.install += "git commit -qm base\n"
    if source.version:
        recipe.install += f"git tag -- {shlex.quote(source.version)} || true\n"
    if source.install:
        recipe.install += f"{pip} {shlex.join(source.install)}\n"
    if needs_pytest:
        recipe.install += f"python -c 'import pytest' 2>/dev/null || {pip} pytest\n"
    # A dependency may have brought in a later release of this very project, with the fix in it.
    recipe.install += """
        for module in */__init__.py *.py src/*/__init__.py src/*.py; do
            name=${module#src/}
            [ ! -f "$module" ] || rm -rf -- "$site/${name%/__init__.py}"
        done
    """
    return recipe
