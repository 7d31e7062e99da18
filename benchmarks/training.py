"""What the guard adds to a transformer's training step in torch."""

import sys
from pathlib import Path

import torch
from harness import Batch, Report, Target, argument_parser, race, repeated

import cublas_safe as cs

sys.path.append(str(Path(__file__).parents[1] / "examples/workloads"))
from torch_training import training_step

ROUNDS, SECONDS = 31, 0.1
MODELS = {"small": {"width": 256, "batch": 8}, "large": {"width": 1024, "batch": 16, "length": 256}}


def guarded(batch: Batch) -> Batch:
    """Entering and leaving the guard is timed too, once for each batch of steps."""

    def run(count: int) -> None:
        with cs.guard(require_calls=True):
            batch(count)

    return run


def main() -> None:
    report = Report(argument_parser(__doc__).parse_args().json)
    with cs.guard():  # the hooks go in before CUDA starts, so that every launch is seen
        report.header({"GPU": torch.cuda.get_device_name(), "torch": torch.__version__})
    results = {}
    for size, options in MODELS.items():
        for dtype in (torch.float32, torch.bfloat16):
            steps = repeated(training_step(dtype, **options))
            contenders = {"no guard": lambda s=steps: s, "guard": lambda s=steps: guarded(s)}
            results[f"{size}, {dtype}"] = race(contenders, torch.cuda.synchronize, ROUNDS, SECONDS)
    report.races("A training step", "model", results, [Target("guard", "no guard", 1.03)])


if __name__ == "__main__":
    main()
