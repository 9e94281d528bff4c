"""Download from the package index that pip or uv is configured with. No package's code runs here."""

import configparser
import contextlib
import hashlib
import os
import ssl
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from orchard_gym.core import progress, storage
from orchard_gym.core.errors import Fault, describe
from orchard_gym.envs.swe.problem import Distribution

if TYPE_CHECKING:
    from unearth import Link, PackageFinder

_DEFAULT_INDEX = "https://pypi.org/simple/"
_ATTEMPTS = 3
# Named here because many mirrors do not say which Python a release needs.
_PIP = "25.3"
_LAST_PIP: dict[tuple[int, ...], str] = {(3, 5): "20.3.4", (3, 6): "21.3.1", (3, 7): "24.0", (3, 8): "25.0.1"}


def pip_settings() -> dict[str, str]:
    """pip's own settings, from its files and then the environment. pip itself need not be installed."""
    home = Path.home()
    shared = os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep)
    files = [
        *(Path(folder, "pip/pip.conf") for folder in shared),
        Path("/etc/pip.conf"),
        home / ".pip/pip.conf",
        Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "pip/pip.conf"),
        home / "Library/Application Support/pip/pip.conf",
        Path(sys.prefix, "pip.conf"),
    ]
    if named := os.environ.get("PIP_CONFIG_FILE"):
        files = [] if named == os.devnull else [*files, Path(named)]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(files, encoding="utf-8")
    except (configparser.Error, UnicodeDecodeError) as error:
        raise Fault(f"pip's configuration cannot be read: {error}", code="download_failed") from None
    settings: dict[str, str] = {}
    for section in filter(parser.has_section, ("global", "install")):
        settings |= {name.replace("_", "-"): value for name, value in parser.items(section)}
    for variable in ("UV_INDEX_URL", "UV_DEFAULT_INDEX"):
        if url := os.environ.get(variable):
            settings["index-url"] = url
    for variable, value in os.environ.items():
        if variable.startswith("PIP_") and value:
            settings[variable.removeprefix("PIP_").lower().replace("_", "-")] = value
    return settings


def certificates() -> Path | None:
    """The file of certificate authorities that this machine's pip trusts."""
    candidates = (
        pip_settings().get("cert"),
        os.environ.get("REQUESTS_CA_BUNDLE"),
        ssl.get_default_verify_paths().cafile,
    )
    return next((Path(name) for name in candidates if name and os.path.isfile(name)), None)


def sandbox_variables() -> dict[str, str]:
    """What pip in a set-up sandbox needs to reach the same index. It cannot see this machine's folders."""
    variables = {}
    settings = pip_settings()
    for name in ("index-url", "extra-index-url", "find-links"):
        if urls := [url for url in settings.get(name, "").split() if url.startswith("http")]:
            variables[name] = " ".join(urls)
    variables |= {name: settings[name] for name in ("trusted-host", "proxy", "timeout") if name in settings}
    variables = {"PIP_" + name.upper().replace("-", "_"): value for name, value in variables.items()}
    return variables | {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}


@contextlib.contextmanager
def _finder() -> Iterator["PackageFinder"]:
    from unearth import PackageFinder
    from unearth.auth import MultiDomainBasicAuth
    from unearth.fetchers import PyPIClient

    settings = pip_settings()
    indexes = [settings.get("index-url", _DEFAULT_INDEX), *settings.get("extra-index-url", "").split()]
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        indexes = []
    trusted = settings.get("trusted-host", "").split()
    authorities = certificates()
    with PyPIClient(
        trusted_hosts=trusted,
        verify=ssl.create_default_context(cafile=authorities) if authorities else True,
        timeout=float(settings.get("timeout") or settings.get("default-timeout") or 60),
        follow_redirects=True,
        **({"proxy": settings["proxy"]} if "proxy" in settings else {}),  # type: ignore[arg-type]
    ) as session:
        session.auth = MultiDomainBasicAuth(index_urls=indexes, prompting=False)
        finder = PackageFinder(
            session,  # type: ignore[arg-type]
            trusted_hosts=trusted,
            ignore_compatibility=True,
        )
        finder.sources.clear()
        for url in indexes:
            finder.add_index_url(url)
        for url in settings.get("find-links", "").split():
            finder.add_find_links(url)
        yield finder


def _save(finder: "PackageFinder", link: "Link", target: Path) -> str:
    digest = hashlib.sha256()
    with (
        progress.activity(f"Downloading {link.filename}") as bar,
        finder.session.get_stream(link.url_without_fragment) as response,
        target.open("wb") as file,
    ):
        response.raise_for_status()
        bar.update(total=int(response.headers.get("content-length", 0)) or None)
        for chunk in response.iter_bytes():
            digest.update(chunk)
            bar.update(advance=file.write(chunk))
    return digest.hexdigest()


def _download(requirement: str, suffix: str, sha256: str | None) -> Path:
    def attempt(target: Path) -> str:
        problem = "the index does not answer, or does not offer it"
        with _finder() as finder:
            for package in finder.find_matches(requirement, allow_yanked=True):
                if package.link.filename.endswith(suffix):
                    if (found := _save(finder, package.link, target)) == (sha256 or found):
                        return ""
                    problem = f"its SHA-256 is {found}, not {sha256}"
        return problem

    def fetch(folder: Path) -> None:
        require_online(requirement)
        for number in range(_ATTEMPTS):
            time.sleep(number / 2)
            try:
                if not (problem := attempt(folder / f"file{suffix}")):
                    return
            except Fault:
                raise
            except Exception as error:  # the HTTP client's errors differ between unearth's versions
                problem = describe(error)
        raise Fault(f"{requirement} cannot be downloaded: {problem}.", code="download_failed")

    key = sha256 or storage.digest_of(requirement)
    return storage.cached("downloads", key, fetch) / f"file{suffix}"


def require_online(what: str) -> None:
    if storage.is_offline():
        raise Fault(
            f"{what} is not in the cache, and ORCHARD_OFFLINE is set. "
            "Run `orchard-gym tasks fetch` where there is a network.",
            code="download_failed",
        )


def sdist(release: Distribution) -> Path:
    return _download(f"{release.name}=={release.version}", ".tar.gz", release.sha256)


def wheel(release: Distribution) -> Path:
    return _download(f"{release.name}=={release.version}", "-any.whl", release.sha256)


def pip_wheel(python: tuple[int, ...]) -> Path:
    """A pip for a Python. It runs from the wheel, so no copy of it stays in the task's env."""
    return _download(f"pip=={_LAST_PIP.get(python, _PIP)}", "-any.whl", None)
