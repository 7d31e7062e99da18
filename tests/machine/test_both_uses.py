"""The checks before a launch and the machine that runs it agree, and both bear any PTX."""

import contextlib
import random
import re

import numpy as np
import pytest
import support
from kernel_support import Kernels, Launch, device
from launch_support import unseen_kernel
from machine_support import Running
from stream_support import call, capture

import cublas_safe as cs

pytestmark = pytest.mark.simulator
bounds = Kernels("bounds")
ARGUMENTS = {
    "twice": lambda array, number: (array(), array(), number(200)),
    "fill_from": lambda array, number: (array(), number(60) - 10),
    "fill_by_grid": lambda array, number: (array(), number(300)),
    "fill_matrix": lambda array, number: (array(), number(9), number(300)),
    "add_if": lambda array, number: (array(), array(), number(2) - 1),
    "reverse_static": lambda array, number: (array(),),
    "shift_dynamic": lambda array, number: (array(),),
}


def unseen(text, name):
    return unseen_kernel(text.replace(f".entry {name}(", ".entry k("), name)


def overruns(go, **settings):
    with cs.guard(**settings) as report:
        go()
        found = list(report)
        for finding in found:
            report.expect(finding.rule)
    return [finding for finding in found if finding.rule == "out-of-bounds"]


@pytest.mark.parametrize("name", ARGUMENTS)
def test_an_overrun_is_foreseen_just_when_it_happens(name):
    generator, hidden, verdicts = random.Random(name), unseen(bounds.ptx.decode(), name), set()

    def number(most):
        return generator.randint(1, most)

    for _ in range(40):
        arguments = ARGUMENTS[name](lambda: device(number(300)), number)
        sizes = {"grid": number(3), "block": number(100), "shared": 4 * number(200)}
        with support.trace() as operations:
            foreseen = overruns(Launch(bounds.function(name), *arguments, **sizes).go, strict=True)
        happened = overruns(Launch(hidden, *arguments, **sizes).go)
        assert bool(foreseen) == bool(happened) != ("launch" in dict(operations))
        verdicts.add(bool(happened))
    assert verdicts == {False, True}


@pytest.mark.filterwarnings("ignore::cublas_safe.CheckWarning")
def test_an_overrun_that_was_foreseen_and_went_on_is_reported_once():
    assert len(overruns(bounds.twice(device(7), device(8), 8, block=8).go)) == 1
    assert len(overruns(bounds.twice(device(8), device(7), 8, block=8).go, warn_only=True)) == 1


def test_a_captured_kernel_is_checked_when_its_graph_runs(cuda):
    function, x, at = Running("threads").function("scatter"), device(8, "i4"), device(1, "i4")
    stream = cuda.made("cuStreamCreate", 1)
    with capture(stream) as graph:
        assert Launch(function, x, at, stream=stream).go() == 0
    assert overruns(lambda: call("cuGraphLaunch", graph, None)) == []
    cs.memcpy(at.owner, np.array([8], "i4").view("u1"))
    (found,) = overruns(lambda: call("cuGraphLaunch", graph, None))
    assert "scatter writes 4 bytes past the end" in found.message


@pytest.mark.filterwarnings("ignore::cublas_safe.CheckWarning")
@pytest.mark.parametrize("seed", range(2))
def test_damaged_ptx_never_crashes_the_process(seed, capfd):
    generator, statuses = random.Random(seed), set()
    text = re.sub(r"\.loc.*", "", Kernels("conformance").ptx.decode())
    for _ in range(150):
        name = generator.choice(["functions", "warps", "halves", "intrinsics", "staged", "atomics"])
        start = text.index(f".entry {name}(")
        end = text.find(".entry", start + 1) % len(text)
        words = re.findall(r"[\w%$]+|\.\w+|\s+|.", text[start:end])
        body = [i for i, word in enumerate(words) if i > 80 and not word.isspace()]
        for _ in range(generator.randint(1, 3)):
            at = generator.choice(body)
            alike = [words[i] for i in body if words[i][:1] == words[at][:1]]
            words[at] = generator.choice([*alike, words[generator.choice(body)], ""])
        function = unseen(text[:start] + "".join(words) + text[end:], name)
        with contextlib.suppress(cs.CheckError), cs.guard(kernel_timeout=0.02):
            statuses.add(Launch(function, *(device(2048) for _ in range(4)), block=64).go())
        support.simulator().cublas_safe_sim_inject_fault(0)
    assert {0, 801} <= statuses
