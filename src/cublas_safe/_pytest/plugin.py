"""The entry point: options, markers and fixtures. The rest is loaded when it is asked for."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from .listener import LISTENER, Listener
from .options import Choice, declare, has_fixture
from .versions import require_support, wrapper

if TYPE_CHECKING:
    from .._report.report import Report
    from .residency import Residency
    from .runner import Runner

_RUNNER = "cublas-safe-runner"


def pytest_addoption(parser: pytest.Parser) -> None:
    declare(parser)


def _runner(config: pytest.Config, choice: Choice | None = None) -> Runner:
    require_support()
    from .runner import Runner

    runner = config.pluginmanager.get_plugin(_RUNNER)
    if not isinstance(runner, Runner):
        runner = Runner(choice or Choice(config, config.option))
        config.pluginmanager.register(runner, _RUNNER)
    return runner


def _ask_for_worker(choice: Choice, options: Namespace) -> None:
    if choice.needs_worker:
        if not hasattr(options, "numprocesses"):
            raise pytest.UsageError(
                "--cublas-safe-isolate needs pytest-xdist to be installed and enabled"
            )
        if not options.numprocesses and not options.tx:
            options.numprocesses = 1


def _prepare_coverage(choice: Choice, options: Namespace) -> None:
    """pytest-cov starts from these early options, before xdist has set anything up."""
    if getattr(options, "cov_source", None):
        _ask_for_worker(choice, options)
        # A worker is started with -c. A pytest that one of its tests runs has the variable too.
        if "PYTEST_XDIST_WORKER" in os.environ and sys.argv[0] == "-c":
            options.cov_append = True  # or it would erase the data of the worker that it replaces


@wrapper(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, Any]:
    # A conftest.py may load CUDA, and the hooks and the simulator must be there first. This is
    # also before pytest captures stderr, so the shim keeps the real one for its exit report.
    choice = Choice(early_config, early_config.known_args_namespace)
    if choice.everywhere:
        _runner(early_config, choice)
        _prepare_coverage(choice, early_config.known_args_namespace)
    try:
        return (yield)
    except Exception:  # a conftest.py has failed, so there will be no summary
        if choice.everywhere:
            from .._native.loader import advice_for_no_gpu

            for advice in advice_for_no_gpu():
                print(f"cublas-safe: {advice}", file=sys.stderr)
        raise


@wrapper()
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, Any]:
    _ask_for_worker(Choice(config, config.option), config.option)  # before xdist reads -n
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    for line in (
        "cublas_safe(enabled=True, **settings): turn the guard on or off for this test",
        "requires_gpu: skip this test unless there is a real GPU",
    ):
        config.addinivalue_line("markers", line)
    choice = Choice(config, config.option)
    if choice.everywhere:
        _runner(config, choice)
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Listener(choice), LISTENER)


@pytest.hookimpl(trylast=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    if any(item.get_closest_marker("cublas_safe") or has_fixture(item) for item in session.items):
        _runner(session.config)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("requires_gpu"):
        require_support()
        from .._native.loader import why_no_real_gpu

        if reason := why_no_real_gpu():
            raise pytest.skip.Exception(f"needs a real GPU: {reason}", _use_item_location=True)


@pytest.fixture
def residency() -> Residency:
    """assert_device, assert_host, assert_managed and assert_pinned, for arrays and containers."""
    from .residency import Residency

    return Residency()


@pytest.fixture
def cublas_guard(request: pytest.FixtureRequest) -> Report:
    """This test's live report: its checked and unchecked counts, findings, and expect(rule)."""
    return _runner(request.config).report_for(request.node)
