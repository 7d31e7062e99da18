"""What the guard adds to a transformer's training step in torch, beside two other checkers."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness import Batch, Ratio, Report, argument_parser, race, repeated, scaled

import cublas_safe as cs
from cublas_safe._tools.run.sanitizer import find_sanitizer

sys.path.append(str(Path(__file__).parents[1] / "examples/workloads"))

ROUNDS, SECONDS = 31, scaled(0.1, 0.06)
PEER_STEPS, PEER_SECONDS = scaled(5, 2), scaled(300, 30)
MODELS = {"small": {"width": 256, "batch": 8}, "large": {"width": 1024, "batch": 16, "length": 256}}
PEER_MODEL = "small, float32"
PEERS = ("torch's stream sanitizer", "compute-sanitizer")


def step_of(model: str) -> Callable[[], object]:
    import torch
    from torch_training import training_step

    size, dtype = model.split(", ")
    return training_step(getattr(torch, dtype), **MODELS[size])


def guarded(batch: Batch) -> Batch:
    """Entering and leaving the guard is timed too, once for each batch of steps."""

    def run(count: int) -> None:
        with cs.guard(require_calls=True):
            batch(count)

    return run


def be_the_peer() -> None:
    """It imports beside the main process, but leaves the GPU alone until it is told to start."""
    import torch
    import torch._dynamo  # the optimizer imports it

    if not sys.stdin.readline():
        return
    step, seconds = step_of(PEER_MODEL), []
    for _ in range(1 + PEER_STEPS):
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    print(f"a step took {statistics.median(seconds[1:])}", flush=True)


def start_peers() -> dict[str, Any]:
    def start(*prefix: str, **variables: str) -> Any:
        command = [*prefix, sys.executable, __file__, *sys.argv[1:], "--peer"]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, env=os.environ | variables
        )

    peers = {PEERS[0]: start(TORCH_CUDA_SANITIZER="1")}
    with suppress(ValueError):  # it is not installed
        peers[PEERS[1]] = start(find_sanitizer({}))
    return peers


def time_peers(report: Report, peers: dict[str, Any], plain_microseconds: float) -> None:
    rows, failures = [], {name: "it was not found" for name in PEERS if name not in peers}
    for name, peer in peers.items():
        try:
            output = peer.communicate("start\n", timeout=PEER_SECONDS)[0]
            seconds = float(re.findall(r"a step took (\S+)", output)[0])
            rows.append([name, seconds * 1e3, seconds * 1e6 / plain_microseconds])
        except (subprocess.TimeoutExpired, IndexError):
            failures[name] = f"it gave no time within {PEER_SECONDS} s"
            peer.terminate()
    report.table("Other checkers", ["checker", "ms a step", "÷ no guard"], rows, failures)


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        be_the_peer()
        return 0
    report, peers, results = Report(options.json), start_peers(), {}
    import torch

    with cs.guard():  # the hooks go in before CUDA starts, so that every launch is seen
        report.header({"GPU": torch.cuda.get_device_name(), "torch": torch.__version__})
    for model in (f"{size}, {dtype}" for size in MODELS for dtype in ("float32", "bfloat16")):
        steps = repeated(step_of(model))
        contenders = {"no guard": lambda s=steps: s, "guard": lambda s=steps: guarded(s)}
        results[model] = race(contenders, torch.cuda.synchronize, ROUNDS, SECONDS)
    report.races("A training step", "model", results, [Ratio("guard", "no guard")])
    time_peers(report, peers, results[PEER_MODEL].microseconds["no guard"])
    return int(any(timings.failures for timings in results.values()))


if __name__ == "__main__":
    sys.exit(main())
