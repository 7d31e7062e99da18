"""What the guard adds to a step of a model in torch or Triton, beside two other checkers."""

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

import machine
from harness import Batch, Ratio, Report, Timings, argument_parser, race, repeated, scaled

import cublas_safe as cs
from cublas_safe._tools.run.sanitizer import find_sanitizer

sys.path.append(str(Path(__file__).parents[1] / "examples/workloads"))

ROUNDS, SECONDS = 31, scaled(0.1, 0.06)
PEER_STEPS, STEPS_SECONDS, PEER_SECONDS = scaled(21, 3), 4, scaled(70, 30)
"""A peer's steps end at the first or the second, and its whole run at the third."""
SIZES = {"small": {"width": 256, "batch": 8}, "large": {"width": 1024, "batch": 16, "length": 256}}
TRAINING = [f"training, {size}, {dtype}" for size in SIZES for dtype in ("float32", "bfloat16")]
DECODING = ["Triton, one size", "Triton, new sizes"]
PEERS = {
    "torch's stream sanitizer": TRAINING[:1],
    "compute-sanitizer": [TRAINING[0], *DECODING],
}
"""With the models that each can watch. torch's sanitizer sees nothing of Triton's kernels."""


def step_of(model: str) -> Callable[[], object]:
    import decoder
    import torch
    from torch_training import training_step

    if model in DECODING:
        return decoder.step(sizes_change=model == DECODING[1])
    _, size, dtype = model.split(", ")
    return training_step(getattr(torch, dtype), **SIZES[size])


def guarded(batch: Batch) -> Batch:
    """Entering and leaving the guard is timed too, once for each batch of steps."""

    def run(count: int) -> None:
        with cs.guard(require_calls=True):
            batch(count)

    return run


def be_the_peer(name: str) -> None:
    """It imports beside the main process, but leaves the GPU alone until it is told to start."""
    import torch
    import torch._dynamo  # the optimizer imports it

    if not sys.stdin.readline():
        return
    for model in PEERS[name]:
        step, seconds = step_of(model), []
        step()
        while len(seconds) < 2 * PEER_STEPS and (len(seconds) < 4 or sum(seconds) < STEPS_SECONDS):
            start = time.perf_counter()
            step()
            torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
        print(f"a step took {statistics.median(seconds[len(seconds) // 2 :])}", flush=True)


def start_peers() -> dict[str, Any]:
    def start(name: str, *prefix: str, **variables: str) -> None:
        command = [*prefix, sys.executable, __file__, *sys.argv[1:], "--peer", name]
        pipe = subprocess.PIPE
        peers[name] = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | variables)

    peers: dict[str, Any] = {}
    start("torch's stream sanitizer", TORCH_CUDA_SANITIZER="1")
    with suppress(ValueError):  # it is not installed
        start("compute-sanitizer", find_sanitizer({}))
    return peers


def time_peers(peers: dict[str, Any], results: dict[str, Timings]) -> dict[str, dict[str, float]]:
    """Each peer's time for each of its models, over the time with no guard."""
    ratios: dict[str, dict[str, float]] = {name: {} for name in PEERS}
    for name, peer in peers.items():
        try:
            output = peer.communicate(b"start\n", timeout=PEER_SECONDS)[0]
        except subprocess.TimeoutExpired as late:
            output = late.output or b""
            peer.terminate()
        for model, seconds in zip(
            PEERS[name], re.findall(rb"step took (\S+)", output), strict=False
        ):
            ratios[name][model] = float(seconds) * 1e6 / results[model].microseconds["no guard"]
    return ratios


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        be_the_peer(options.peer)
        return 0
    report, peers, results = Report(options.json), start_peers(), {}
    import torch

    with cs.guard():  # the hooks go in before CUDA starts, so that every launch is seen
        torch.ones(1, 1, device="cuda").mm(torch.ones(1, 1, device="cuda"))
        report.header(machine.describe())
    for model in TRAINING + DECODING:
        with cs.guard():  # and so is each kernel's PTX
            steps = repeated(step_of(model))
        contenders = {"no guard": lambda s=steps: s, "guard": lambda s=steps: guarded(s)}
        results[model] = race(contenders, torch.cuda.synchronize, ROUNDS, SECONDS)
    ratios = time_peers(peers, results)
    rows = [
        [
            model,
            timings.microseconds["no guard"] / 1000,
            Ratio("guard", "no guard").ratio(timings),
            *(ratios[name].get(model) if model in PEERS[name] else "" for name in PEERS),
        ]
        for model, timings in results.items()
    ]
    failures = {f"{x}, {name}": why for x in results for name, why in results[x].failures.items()}
    report.table("A step", ["model", "no checker, ms", "cublas_safe", *PEERS], rows, failures)
    return int(any(timings.failures for timings in results.values()))


if __name__ == "__main__":
    sys.exit(main())
