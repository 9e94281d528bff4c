"""A pytest plugin: which tests are `heavy`, and that on CI none may be skipped."""

import os

import pytest

# `make test` leaves out what has one of these markers, and `make test-heavy` runs it.
HEAVY = {"docker", "kubernetes", "apptainer", "ray", "model", "torch", "are", "verifiers", "index", "slow"}

# These cannot even be imported without PyTorch, which `make test` does not install.
NEEDS_TORCH = (
    "traces/exports/test_sft.py",
    "traces/exports/test_tokens.py",
    "training/test_ppo.py",
    "training/test_tokens.py",
    "training/test_trl.py",
    "training/test_trl_playing.py",
    "wrappers/test_numeric_sb3.py",
)


def pytest_ignore_collect(collection_path, config):
    if config.option.markexpr == "not heavy" and collection_path.as_posix().endswith(NEEDS_TORCH):
        return True
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.as_posix().endswith(NEEDS_TORCH):
            item.add_marker("torch")
        markers = {marker.name for marker in item.iter_markers()}
        if markers & HEAVY:
            item.add_marker("heavy")
        for service in sorted(markers & {"docker", "kubernetes", "model"}):
            item.add_marker(pytest.mark.xdist_group(service))  # one worker starts it, once


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _strictly((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _strictly((yield))


def _strictly(report):
    if report.skipped and os.environ.get("ORCHARD_TEST_STRICT"):
        report.outcome, report.longrepr = "failed", f"ORCHARD_TEST_STRICT allows no skip: {report.longrepr}"
    return report
