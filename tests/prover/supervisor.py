"""Shares the routines among workers, replaces any that dies, and gathers the verdict."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cublas_safe._contracts.cublas import CUBLAS, LT
from cublas_safe._contracts.table import ROUTINES
from prover import sanitizer

NAMES = [n for n, r in ROUTINES.items() if r.library in (CUBLAS, LT) and r.family.data]
FFT_NAMES = [n for n, r in ROUTINES.items() if n.startswith("cufft") and r.family.data]
NCCL_NAMES = [n for n, r in ROUTINES.items() if n.startswith("nccl") and r.family.data]
CURAND_NAMES = [n for n, r in ROUTINES.items() if n.startswith("curand") and r.family.data]
SOLVER_NAMES = [n for n, r in ROUTINES.items() if n.startswith("cusolver") and r.family.data]
SPENT = 75
"""The exit status of a worker that has killed its context on purpose."""
_UNKNOWN = "(no routine)"
_DELIBERATE = "the deliberate overrun"
_GRACE_SECONDS = 4


def _family(name):
    routine = ROUTINES.get(name)
    return routine.family.name + " (legacy)" * routine.legacy if routine else name


class Verdict:
    def __init__(self, names):
        self.names, self.proved, self.calls = names, set(), Counter()
        self.disagreements = []
        """Each is a routine, a text and a setting."""

    @property
    def unproved(self):
        return [name for name in self.names if name not in self.proved]

    def __str__(self):
        grouped = defaultdict(lambda: (set(), set()))
        for name, text, setting in self.disagreements:
            names, settings = grouped[_family(name), text]
            names.add(name)
            settings.add(setting)
        sizes, lines = Counter(map(_family, self.names)), []
        for (family, text), (names, settings) in sorted(grouped.items()):
            which = "all" if len(names) == sizes[family] else " ".join(sorted(names))
            where = f"{' '.join(sorted(settings))}; {which.replace('cublas', '')}"
            lines.append(f"{family}: {text} [{where}]")
        if left := Counter(map(_family, self.unproved)):
            counts = (f"{family.removeprefix('cublas')} {n}" for family, n in left.items())
            lines.append(f"not finished: {', '.join(counts)}")
        lines.append(
            f"{len(self.proved)} of {len(self.names)} routines finished, with {len(grouped)} "
            f"disagreements; {self.calls['made']} exact calls made, and {self.calls['declined']} "
            "declined as not supported"
        )
        return "\n".join(lines)


def _run_worker(names, folder, proof, deadline):
    """Its exit status. It stops by itself at the deadline, and is killed only if it is stuck."""
    (folder / "orders").write_text(json.dumps([names, proof, deadline]))
    command = [sys.executable, str(Path(__file__).parent), "--worker", str(folder)]
    if proof == "sanitize":
        command = [*sanitizer.command(str(folder / "sanitizer")), *command]
    # cuBLAS prints a line for each bad argument, so only the end of the output is of any use.
    with open(folder / "errors", "w") as errors:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": errors}
        worker = subprocess.Popen(command, start_new_session=True, **pipes)
    try:
        return worker.wait(deadline and max(deadline - time.monotonic(), 0) + _GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        return -signal.SIGKILL
    finally:
        if worker.poll() is None:  # the whole group, since the sanitizer has a child
            os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()


def _text(path):
    return path.read_text(errors="replace") if path.exists() else ""


def _read_log(folder, verdict):
    """The routine and stage that were under way at the end, and whose each allocation was."""
    name, stage, owners = None, "", {}
    for line in _text(folder / "log").split("\n")[:-1]:
        match json.loads(line):
            case ["begin", name]:
                stage = "its preparation"
            case ["stage", stage]:
                pass
            case ["end", _]:
                verdict.proved.add(name)
                name = None
            case ["call", fate]:
                verdict.calls[fate] += 1
            case ["disagreement", text, setting]:
                verdict.disagreements.append((name, text, setting))
            case ["overrun", address]:
                owners[address] = _DELIBERATE
            case ["addresses", placed, setting]:
                for operand, addresses in placed.items():
                    owners.update(dict.fromkeys(addresses, (name, operand, setting)))
    return name, stage, owners


def _read_sanitizer(text, owners, verdict):
    errors = set(sanitizer.errors(text))
    deliberate = {error for error in errors if owners.get(error[0]) == _DELIBERATE}
    if _DELIBERATE in owners.values() and not deliberate:
        missed = f"the sanitizer missed {_DELIBERATE}; it said {text[-300:]!r}"
        verdict.disagreements.append((_UNKNOWN, missed, "?"))
    for address, words in errors - deliberate:
        name, operand, setting = owners.get(address, (_UNKNOWN, "", "?"))
        verdict.disagreements.append((name, f"sanitizer: {words} {operand}".strip(), setting))


def _supervise(names, proof, deadline):
    """cuSOLVER gets workers of its own. A transfer that cuBLAS turns down, as the proof of a bad
    number asks, leaves an error pending inside cuBLAS, and cuSOLVER's next use of it then fails."""
    verdict = Verdict(names)
    for is_solver in (False, True):
        _work_through(
            [x for x in names if (x in SOLVER_NAMES) == is_solver], proof, deadline, verdict
        )
    return verdict


def _work_through(names, proof, deadline, verdict):
    while names and not (deadline and time.monotonic() > deadline):
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            status = _run_worker(names, folder, proof, deadline)
            guilty, stage, owners = _read_log(folder, verdict)
            reports, errors = _text(folder / "sanitizer"), _text(folder / "errors")
        _read_sanitizer(reports, owners, verdict)
        if status == SPENT:
            names = [name for name in names if name not in verdict.proved]
            continue
        if not status:
            break
        last_words = errors.strip().rpartition("\n")[2][:160] if status > 0 else f"signal {-status}"
        text = f"the process died in {stage if guilty else 'starting or ending'}: {last_words}"
        verdict.disagreements.append((guilty or _UNKNOWN, text, "?"))
        if not guilty:
            break
        # The rest of its family would most likely die too, and each new process costs a second.
        names = [x for x in names[names.index(guilty) :] if _family(x) != _family(guilty)]


def shares(names, jobs):
    """Whole families, so that no two workers load the same kernels. One routine of each family
    comes first, so that a run that is cut short has still seen them all."""
    families = defaultdict(list)
    for name in names:
        families[_family(name)].append(name)
    for job in range(min(jobs, len(families))):
        share = list(families.values())[job::jobs]
        yield [name for _, name in sorted(x for family in share for x in enumerate(family))]


def names_for(proof):
    return NAMES + (CURAND_NAMES + FFT_NAMES + NCCL_NAMES + SOLVER_NAMES) * (proof != "zero")


def prove_share(proof, number, count):
    return _supervise(list(shares(names_for(proof), count))[number], proof, None)


def prove(pattern="", proof="extents", jobs=1, seconds=None):
    try:
        names = list(filter(re.compile(pattern).search, names_for(proof)))
    except re.error as error:
        raise ValueError(f"{pattern!r} is no regular expression: {error}") from None
    if not names:
        raise ValueError(f"no routine with data matches {pattern!r}")
    if jobs < 1:
        raise ValueError(f"jobs is {jobs}, but must be at least 1")
    deadline, verdict = seconds and time.monotonic() + seconds, Verdict(names)
    with ThreadPoolExecutor(jobs) as pool:
        for part in pool.map(lambda x: _supervise(x, proof, deadline), shares(names, jobs)):
            verdict.proved |= part.proved
            verdict.calls += part.calls
            verdict.disagreements += part.disagreements
    return verdict
