"""Which of seven mistakes cublas_safe, compute-sanitizer and torch's stream sanitizer report.

Needs a GPU, nvcc and torch. The exit status is 1 if any program could not run.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from peer_mistakes import FINISHED, HIDDEN_BY_THE_POOL, MISTAKES, STARTED, TORCH_SANITIZER_ON

HERE = Path(__file__).resolve().parent
NOTHING, COULD_NOT_RUN = "found nothing", "COULD NOT RUN"
PROGRAMS = {**MISTAKES, "": "none: the right forms of them all"}


@dataclass(frozen=True)
class Tool:
    name: str
    command: list[str]
    """What stands in the place of `python`."""
    finding: str
    """A pattern for the tool's report, with its gist as the first group."""
    watched: str
    """A pattern that shows that the tool was at work, so that its silence means something."""
    variables: dict[str, str] = field(default_factory=dict)
    programs: tuple[str, ...] = tuple(PROGRAMS)

    def verdict(self, output: str) -> str:
        if STARTED not in output:
            return COULD_NOT_RUN
        if found := re.findall(self.finding, output):
            return ", ".join(dict.fromkeys(found))
        return NOTHING if FINISHED in output and re.search(self.watched, output) else COULD_NOT_RUN


def memcheck(*options: str) -> list[str]:
    # torch probes with calls that fail, and those are no mistakes.
    quiet = ["--report-api-errors", "no", "--print-limit", "3", "--show-backtrace", "no"]
    return ["compute-sanitizer", "--tool", "memcheck", *quiet, *options, sys.executable]


MEMCHECK_WORDS = r"========= (Invalid \S+ \w+)", r"ERROR SUMMARY: 0 errors"
TOOLS = (
    Tool(
        "cublas-safe run",
        [sys.executable, "-m", "cublas_safe", "run"],
        r"cublas-safe: ((?:error|warning): \[[\w-]+\])",
        r"cublas-safe: .*; (checked [1-9])",
    ),
    Tool("compute-sanitizer", memcheck(), *MEMCHECK_WORDS),
    Tool(
        "compute-sanitizer without torch's pool",
        memcheck("--padding", "4096"),
        *MEMCHECK_WORDS,
        variables={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
        programs=(*HIDDEN_BY_THE_POOL, ""),
    ),
    Tool(
        "torch's sanitizer",
        [sys.executable],
        r"CSAN detected a (possible data race)",
        TORCH_SANITIZER_ON,
        variables={"TORCH_CUDA_SANITIZER": "1"},
    ),
)


def output_of(command: list[str], variables: dict[str, str], seconds: float) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **variables}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, env=environment, process_group=0
            )
        except OSError as error:
            return str(error)
        try:
            ending = f"exit status {process.wait(seconds)}"
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            ending = f"killed after {seconds:g} seconds"
        log.seek(0)
        return f"{log.read()}\n{ending}"


def run_all(seconds: float) -> dict[tuple[str, str], str]:
    """The output for each tool's name and program. All run at once."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(64) as pool:
        library = f"{folder}/libpeers.so"
        build = [
            "nvcc",
            "-arch=native",
            "-lineinfo",
            "-shared",
            "-Xcompiler",
            "-fPIC",
            "-o",
            library,
        ]
        subprocess.run([*build, HERE / "peer_kernels.cu"], check=True, timeout=seconds)
        script = [str(HERE / "peer_mistakes.py"), library]
        runs = {
            (tool.name, name): pool.submit(
                output_of, [*tool.command, *script, name], tool.variables, seconds
            )
            for tool in TOOLS
            for name in tool.programs
        }
        return {key: run.result() for key, run in runs.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="the limit for each process")
    parser.add_argument("--verbose", action="store_true", help="print the output of every process")
    options = parser.parse_args()
    try:
        outputs = run_all(options.seconds)
    except (OSError, subprocess.SubprocessError) as error:
        sys.exit(f"nvcc could not build the kernels: {error}")
    verdicts = {
        (tool.name, name): tool.verdict(outputs[tool.name, name])
        for tool in TOOLS
        for name in tool.programs
    }
    print("| mistake |", " | ".join(tool.name for tool in TOOLS), "|")
    print("|---" * (len(TOOLS) + 1) + "|")
    for name, mistake in PROGRAMS.items():
        cells = [verdicts.get((tool.name, name), "not tried") for tool in TOOLS]
        print(f"| {mistake} |", " | ".join(cells), "|")
    for (tool, name), output in outputs.items():
        if options.verbose or verdicts[tool, name] == COULD_NOT_RUN:
            print(f"\n## {tool}: {PROGRAMS[name]}\n\n{output}")
    return int(COULD_NOT_RUN in verdicts.values())


if __name__ == "__main__":
    sys.exit(main())
