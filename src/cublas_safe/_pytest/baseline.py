"""Chooses pytest's baseline, and says whether the session ran all of its tests."""

import pytest

from .._guard.baseline import Baseline, chosen
from .._report.text import counted
from .._tools.run.process import settings_of_run
from .options import Choice, usage_errors

_NARROWING = ("keyword", "markexpr", "deselect", "lf", "stepwise", "setuponly")


class SessionBaseline(Baseline):
    """Under `cublas-safe run` it is that of the run, unless pytest is given another."""

    def __init__(self, choice: Choice) -> None:
        run = settings_of_run()
        settings = choice.settings({x: run[x] for x in ("baseline", "write_baseline") if x in run})
        self.belongs_to_run = chosen(settings) == chosen(run) != chosen({})
        """Then the run makes the final comparison, since it sees child processes' findings too."""
        with usage_errors():
            super().__init__(settings, "runtime")


def is_narrowed(config: pytest.Config) -> bool:
    return any(config.getoption(x, None) for x in _NARROWING)


def why_incomplete(session: pytest.Session, finished: int) -> str | None:
    """`finished` is the number of tests that have reached the end of their teardown."""
    config = session.config
    if finished < session.testscollected:
        return f"{counted(session.testscollected - finished, 'test')} did not run to the end"
    if session.exitstatus != pytest.ExitCode.OK:
        return "pytest failed"
    names_tests = any("::" in x or x.endswith(".py") for x in config.args)
    if names_tests or is_narrowed(config):
        return "only some of the tests were chosen"
    return None
