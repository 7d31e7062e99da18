"""The contract table agrees with the libraries, and the prover would notice if it did not."""

import re
import shutil

import pytest
from curand_support import new_generator
from prover import (
    collectives,
    generators,
    proofs,
    sanitizer,
    solver_cases,
    supervisor,
    transforms,
    zero_scalars,
)
from prover.described import case_of
from prover.machine import Machine
from prover.settings import SETTINGS
from support import SIMULATED, TESTS, run
from virtual_memory import reserve

from cublas_safe._contracts.table import ROUTINES

SHARES = 4 if SIMULATED else 14
in_shares = pytest.mark.parametrize("share", range(SHARES))


def settings_of(name):
    if name in supervisor.FFT_NAMES:
        return transforms.settings_of(name)
    if name in supervisor.NCCL_NAMES:
        return collectives.settings_of(name)
    if name in supervisor.CURAND_NAMES:
        return generators.SETTINGS
    return solver_cases.SETTINGS if name in supervisor.SOLVER_NAMES else SETTINGS


def agreed(proof, share):
    verdict = supervisor.prove_share(proof, share, SHARES)
    assert not verdict.disagreements, str(verdict)
    assert not verdict.unproved, str(verdict)
    return verdict


@in_shares
def test_every_routine_accepts_its_exact_extents_and_is_refused_anything_less(share):
    verdict = agreed("extents", share)
    assert verdict.calls.total() == sum(len(settings_of(name)) for name in verdict.names)


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@in_shares
def test_no_routine_strays_past_its_extents_under_the_sanitizer(share):
    verdict = agreed("sanitize", share)
    assert verdict.calls.total() == sum(len(settings_of(name)) for name in verdict.names)


@in_shares
def test_an_operand_scaled_by_zero_is_let_through_just_where_it_is_not_read(share):
    verdict = agreed("zero", share)
    inputs = (x for name in verdict.names for x in ROUTINES[name].family.data.values())
    assert bool(verdict.calls["made"]) == any(x.scaled_by for x in inputs)


def test_the_shares_hold_every_routine_once():
    names = supervisor.names_for("extents")
    shares = list(supervisor.shares(names, SHARES))
    assert len(shares) == SHARES and sorted(x for share in shares for x in share) == sorted(names)


@pytest.fixture(scope="module")
def machine():
    return Machine()


def sgemm(machine):
    return case_of(machine.library, ROUTINES["cublasSgemm_v2"], SETTINGS[0])


@pytest.mark.parametrize("name", "ABC")
def test_an_extent_that_is_one_element_too_long_is_noticed(machine, name):
    case = sgemm(machine)
    case.operands[name].blocks[0] += bytes(4)
    placed = machine.place_all(case)
    seen = (machine.call(case, placed).result, machine.outputs(case, placed))
    assert list(proofs.last_elements_are_used(machine, case, *seen)) == [
        f"the last element of {name} is neither read nor written"
    ]
    assert list(proofs.mistakes_are_refused(machine, case)) == [
        f"out-of-bounds of {name} is reported as nothing"
    ]


def test_a_false_alarm_is_noticed(machine):
    case = sgemm(machine)
    case.operands["B"].blocks[0] = case.operands["B"].blocks[0][4:]
    outcome = machine.call(case, machine.place_all(case))
    disagreements = proofs.exact_call_is_silent(machine, case, outcome)
    assert list(disagreements) == ["false alarm: out-of-bounds of B"]


def test_refusing_an_operand_that_is_never_read_is_noticed(machine):
    trials = [(zero_scalars.with_zero(sgemm(machine), ["alpha"]), ["A", "B"])]
    assert zero_scalars.never_read(machine, trials, reserve(1))


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (4, "the last element of outputPtr is not written"),
        (-4, "cuRAND writes outside the extent of outputPtr"),
    ],
)
def test_a_wrong_extent_of_random_numbers_is_noticed(machine, error, text):
    routine, setting = ROUTINES["curandGenerateUniform"], generators.SETTINGS[0]
    trial = generators.Trial(machine, routine, setting, new_generator(setting.kind))
    assert list(trial.just_the_extent_is_written()) == []
    trial.extent += error
    assert list(trial.just_the_extent_is_written()) == [text]


def test_every_excuse_for_an_unused_last_element_has_a_routine():
    for routines, operands, _, _ in proofs.MAY_END_UNUSED:
        named = filter(re.compile(routines).search, supervisor.NAMES + supervisor.SOLVER_NAMES)
        assert any(re.fullmatch(operands, x) for name in named for x in ROUTINES[name].family.data)


def test_the_sanitizers_reports_are_traced_to_allocations():
    text = (
        "========= COMPUTE-SANITIZER\n"
        "========= Invalid __global__ read of size 4 bytes\n"
        "=========     at kernel+0x70\n"
        "=========     and is 1 bytes after the nearest allocation at 0x7f00 of size 16 bytes\n"
        "========= \n"
        "========= Error: Device not supported\n"
        "=========\n"
        "========= ERROR SUMMARY: 2 errors\n"
    )
    assert list(sanitizer.errors(text)) == [
        (0x7F00, "Invalid __global__ read of size 4 bytes, after"),
        (None, "Error: Device not supported"),
    ]


@pytest.mark.simulator
def test_a_worker_that_dies_is_blamed_on_its_routine_and_replaced(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes, os\n"
        "lookup = ctypes.CDLL.__getitem__\n"
        "ctypes.CDLL.__getitem__ = lambda lib, name: (\n"
        "    os.kill(os.getpid(), 9) if name == 'cublasSaxpy_v2' else lookup(lib, name))\n"
    )
    code = (
        "import os; from prover import supervisor\n"
        f"os.environ['PYTHONPATH'] += os.pathsep + {str(tmp_path)!r}\n"
        "print(supervisor.prove('cublasS(axpy|dot)_v2$'))"
    )
    lines = run("-c", code).stdout.splitlines()
    assert lines[0].startswith("cublas?axpy_v2: the process died in the exact call (packed)")
    assert lines[-1].startswith("1 of 2 routines finished")


def test_a_pattern_that_matches_nothing_is_an_error():
    done = run(TESTS / "prover", "--only", "nonesuch", status=2)
    assert "no routine with data matches 'nonesuch'" in done.stderr
