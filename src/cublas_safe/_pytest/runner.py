"""Guards collection and each test, and fails the phase in which something was found."""

import sys
from collections.abc import Generator, Iterable
from typing import Any

import pytest

from .._guard.exit_report import name_test
from .._guard.failures import failed_start, forget_failed_start
from .._guard.ledgers import ROOM_FOR_A_BASELINE, move_ledger
from .._guard.pools import use_exact_allocators
from .._guard.scope import install
from .._guard.settings import for_each_test
from .._native import lib, simulator
from .._report import front_end
from .._report.errors import CheckError, UsageError
from .._report.evidence import finding_to_json
from .._report.finding import Finding
from .._report.report import Report, merged, try_write_json
from .._tools.run.process import settings_of_run
from . import recovery, reporting
from .baseline import SessionBaseline
from .children import Children
from .current_guard import CurrentGuard
from .failure_text import put_finding_first
from .leftovers import Leftovers
from .listener import REPORT_FIELD, send_last
from .options import Choice, has_fixture, marked, usage_errors
from .reporting import Node
from .versions import wrapper

Phase = Generator[None, Any, Any]


def _prepare_process(config: pytest.Config, settings: dict[str, Any]) -> None:
    if settings.get("exact"):
        use_exact_allocators()
    with usage_errors():
        if settings.get("simulate") or simulator.asked():
            simulator.load()
    if settings.get("simulate"):
        environment = pytest.MonkeyPatch()
        environment.setenv(simulator.VARIABLE, "1")  # for the tests' own subprocesses
        config.add_cleanup(environment.undo)


def _register_recovery(choice: Choice) -> None:
    config = choice.config
    if hasattr(config, "workerinput"):
        if orders := config.workerinput.get(recovery.WORKER_INPUT):
            config.pluginmanager.register(recovery.Worker(**orders))
    elif getattr(config.option, "dist", "no") != "no" and config.option.tx:
        from .controller import Controller  # needs xdist

        config.pluginmanager.register(Controller(choice))


class Runner:
    def __init__(self, choice: Choice) -> None:
        settings = choice.settings()
        self._outer_front_end, front_end.current = front_end.current, "pytest"
        self._choice, self._settings = choice, for_each_test(settings)
        self._baseline = SessionBaseline(choice)
        self._guard = CurrentGuard(choice.everywhere, self._baseline)
        if self._baseline and not lib.cs_current_ledger().is_shared:
            move_ledger(ROOM_FOR_A_BASELINE)
        self._leftovers = Leftovers()
        self._warned: dict[object, tuple[str, str, int]] = {}
        self._children, self._begun = Children(), 0
        self._never_started: list[Finding] = []
        """A failed start of CUDA during collection. It counts only if no test is then skipped."""
        self._fatal_test: pytest.Item | None = None
        """The test that killed the context."""
        self._item: pytest.Item | None = None
        """The test that is running. The attributes below are about this test too."""
        self._failed = False
        self._raised: CheckError | None = None
        self._json: str | None = None
        self._sent: list[dict[str, Any]] = []
        self._watch = None
        if choice.everywhere:
            _prepare_process(choice.config, settings)
            self._guard.open(self._settings)
        if choice.everywhere and settings.get("audit") and not settings_of_run().get("audit"):
            from .._tools.audit.running import Watch

            self._watch = Watch()
        choice.config.add_cleanup(self._close)

    def _close(self) -> None:
        lib.cs_tests_are_running(False)
        self._guard.close()
        front_end.current = self._outer_front_end
        # pytest leaves the last test's failure here, where a run would take it for an uncaught one.
        if isinstance(getattr(sys, "last_value", None), CheckError):
            del sys.last_value

    def pytest_configure(self, config: pytest.Config) -> None:
        install()
        lib.cs_tests_are_running(not hasattr(config, "workerinput"))
        if self._choice.everywhere:
            _register_recovery(self._choice)

    def _not_in_baseline(self, findings: Iterable[Finding], node: Node) -> list[Finding]:
        """An xfail test keeps all of its findings, or it would pass."""
        if reporting.is_expected_to_fail(node):
            return list(findings)
        return self._guard.set_aside_covered(findings, node.nodeid or None)

    def _warn(self, findings: Iterable[Finding], node: Node) -> list[Finding]:
        return reporting.warn(self._not_in_baseline(findings, node), node, self._warned)

    def _keep_warnings(self, findings: Iterable[Finding], node: Node) -> list[Finding]:
        """Returns the errors, which are kept once they have failed something."""
        reported = self._warn(findings, node)
        self._guard.keep((f for f in reported if f.severity == "warning"), node.nodeid)
        return [finding for finding in reported if finding.severity == "error"]

    @wrapper()
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Phase:
        report = yield
        if not (scope := self._guard.scope):
            return report
        errors = self._not_in_baseline(self._guard.take_errors(wait=True), collector)
        if errors := errors + self._keep_warnings(scope.take("warning"), collector):
            own = f"\n\n{report.longreprtext}" if report.failed else ""
            report.outcome, report.result = "failed", []
            report.longrepr = f"CheckError: {CheckError(errors)}{own}"
            self._guard.keep(errors, collector.nodeid)
            setattr(report, REPORT_FIELD, self._guard.send())
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if scope := self._guard.scope:
            self._never_started = scope.policy.apply(*failed_start())
        found = self._guard.take_errors(wait=True) + self._guard.close()
        self._guard.keep(self._warn(found, session), None)
        if self._guard.dead:
            recovery.died_in_collection(session)

    def report_for(self, item: pytest.Item) -> Report:
        if not self._guard.scope and item.get_closest_marker("cublas_safe"):
            raise UsageError("cublas_guard is requested, but a marker turns the guard off")
        return (self._guard.scope or self._guard.open(self._settings)).report

    def _lets_known_faults_through(self, item: pytest.Item) -> bool:
        """Not if the test errs on purpose, as under xfail or when it can call `expect`."""
        if not self._baseline or reporting.will_be_expected_to_fail(item):
            return False
        return not (has_fixture(item) and self._baseline.is_written)

    def _run_phase(self, item: pytest.Item, wait: bool, last: bool = False) -> Phase:
        """Run one phase, then raise what was found in it."""
        __tracebackhide__ = True
        was_dead, raised, result = self._guard.dead, None, None
        try:
            result = yield
        except (KeyboardInterrupt, pytest.exit.Exception):
            raise
        except BaseException as error:
            raised = error
        stored = reporting.stored_by_unittest(item)
        failure = stored[0].value if stored else raised
        if failure is not None or not self._guard.scope:
            forget_failed_start()  # a test that fails or skips for want of a GPU says so itself
        elif wait:
            self._guard.scope.look_for_failed_start()
        errors = self._not_in_baseline(self._guard.take_errors(wait, failure), item)
        self._failed |= bool(errors) or failure is not None
        if self._guard.dead and not was_dead:
            self._fatal_test = item
            recovery.died_in(item, len(item.session.items) - self._begun, self._choice)
        if last:
            if self._guard.dead:
                recovery.end_fixtures(item.session)
            errors += self._finish(item)
        if errors:
            del stored[:1]
            self._raised = CheckError(errors)
            raise self._raised from failure
        if was_dead and last:  # finalizers fail too, but their cause has been reported
            stored.clear()
        elif raised:
            raise raised
        return result

    def _finish(self, item: pytest.Item) -> list[Finding]:
        if scope := self._guard.scope:
            self._json = scope.settings.get("json")
            scope.evidence.note(*self._children.gaps())
            if not self._guard.dead:
                self._leftovers.test_ended(item, scope, self._failed)
        self._item = None
        name_test("")
        return self._keep_warnings(self._guard.close(), item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self) -> None:
        self._begun += 1

    @wrapper(trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Phase:
        __tracebackhide__ = True
        self._item, self._failed = item, False
        self._children.test_starts()
        if not hasattr(item.config, "workerinput"):
            name_test(item.nodeid)
        if item is self._fatal_test:  # some plugin is running it again
            pytest.fail("this test has killed the CUDA context", pytrace=False)
        if self._guard.dead:
            pytest.skip("the CUDA context is dead")
        wanted = self._choice.everywhere or has_fixture(item)
        if (settings := marked(item, self._settings, wanted)) is not None:
            self._guard.open(settings, self._lets_known_faults_through(item))
        # No wait here: a fixture may have begun a graph capture, which a wait would break.
        return (yield from self._run_phase(item, wait=False))

    @wrapper(trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Phase:
        __tracebackhide__ = True
        if self._guard.scope:
            self._leftovers.test_starts()
        result = yield from self._run_phase(item, wait=True)
        if scope := self._guard.scope:
            scope.check_required_calls()
        return result

    @wrapper(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Phase:
        __tracebackhide__ = True
        return (yield from self._run_phase(item, wait=True, last=True))

    @wrapper()
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Phase:
        """Errors are sent at once, in case a later phase crashes. Subtests come here too."""
        report = yield
        ours, self._raised = self._raised, None
        if ours and call.excinfo and call.excinfo.value is ours:
            put_finding_first(item, report, ours)
        raised = reporting.raised_with(call.excinfo and call.excinfo.value)
        self._guard.keep(self._not_in_baseline(raised, item), item.nodeid)
        if raised or call.when == "teardown":
            fields = self._guard.send()
            setattr(report, REPORT_FIELD, fields)
            reporting.annotate(item, report, fields)
            self._sent.append(fields)
        if call.when == "teardown":
            reported, path, self._sent, self._json = self._sent, self._json, [], None
            if path:
                fields["failures"] = try_write_json(path, merged(reported).to_json())
        return report

    # The innermost wrapper: before the summary, but while pytest is recording warnings.
    @wrapper(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Phase:
        """A test that ends the run, as by pytest.exit, has no teardown."""
        test = self._item.nodeid if self._item else None
        name_test("")
        self._guard.keep(self._warn(self._guard.close(), self._item or session), test)
        for item, found in () if self._guard.dead else self._leftovers.leaked():
            self._guard.keep(self._warn(found, item), item.nodeid)
        if self._watch:
            audit = self._watch.evidence(self._settings)
            self._guard.keep(self._warn(audit.take(lambda _: True), session), None)
            self._guard.absorb(audit)
        never_started = list(map(finding_to_json, self._never_started))
        send_last(session.config, {**self._guard.send(), "never_started": never_started})
        return (yield)
