"""Draw the tables of docs/performance.md, and its chart, from the figures that run.py wrote."""

import argparse
import json
import re
import textwrap
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from harness import markdown
from run import RESULTS

PAGE = Path(__file__).parents[1] / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")
DRAWN = re.compile(r"(?<=<!-- drawn -->\n).*(?=<!-- end -->)", re.DOTALL)
CHART_TITLE = "The time of one step, as a multiple of its time with no checker"
CHECKERS = 2
"""The column of the table of steps at which they begin."""
WIDTH, LABELS, ROW = 680, 200, 24

# By heading: the benchmark and title of each table, and the sentence that goes before it.
SECTIONS = {
    "Whole programs": [
        (
            "training",
            "A step",
            "The training step is that of a four-layer transformer in torch. Only the large "
            "float32 one keeps the GPU busy. The Triton step is a decoder that launches five "
            "kernels of its own 28 times. With new sizes, no two steps have the same batch and "
            "length. Each checker's column is a ratio to the time with none.",
        ),
    ],
    "Checked calls": [
        (
            "checked_calls",
            "Small products",
            "Products in float32 with a given `out`, on CuPy arrays unless the heading says "
            'tensors. "C" is `cublasSgemm` in a C loop. nvmath allocates its result.',
        ),
        ("checked_calls", "Large products", "The same, for large matrices:"),
        ("checked_calls", "Parts of a product", "The parts of a product with n = 16:"),
        ("checked_calls", "Kinds of operands", "That product on other operands and streams:"),
        ("checked_calls", "Small calls", "The other checked calls:"),
        ("checked_calls", "Large copies", "Large copies:"),
    ],
    "The guard": [
        (
            "guard",
            "A C loop",
            "Calls of cuBLAS from a C loop. A call that fails is also recorded, with its place.",
        ),
        ("guard", "compute-sanitizer", "The same products under compute-sanitizer:"),
        ("threads", "One product by each thread", "With n = 64, and a stream for each thread:"),
        ("streams", "A small copy", "Copies from a C loop:"),
    ],
    "Launches": [
        ("launches", "A launch", "The same launch again and again, from a C loop:"),
        (
            "launches",
            "New sizes",
            "Each launch has random sizes, up to 2,048 rows and columns, so each is walked:",
        ),
        ("launches", "A first launch", "A kernel's PTX is found and parsed at its first launch:"),
    ],
    "Kernels on the simulator": [
        (
            "simulated_kernels",
            "Kernels on the simulator",
            "One launch on one core, with every check on. The peer is Numba's CUDA simulator, on "
            "the same kernel written in Python; it runs only the smallest sizes.",
        ),
    ],
    "Allocations": [
        ("allocators", "Allocations", "From the first guard on, allocators are watched:"),
        ("allocators", "Addresses", "So is [the taking of an address](arrays.md#notes):"),
    ],
    "ctypes calls": [
        ("boundary", "Steady state", "A function that does nothing, in a library that uses CUDA:"),
        (
            "boundary",
            "The first calls",
            "The first 8 calls of a guard. Up to 1,000 of the arrays are also locals:",
        ),
        ("guard", "Integers", "Such a function under `wrap`, with integers:"),
        ("checked_calls", "Three arrays", "The same, with three CuPy arrays:"),
    ],
    "Reading prototypes": [
        (
            "debug_info",
            "Reading prototypes, ms of CPU time",
            "Milliseconds of CPU time, for libraries of 50 functions. Most of the first figure is "
            "the import of pyelftools, which a process pays once.",
        ),
    ],
    "Import time and memory": [
        ("footprint", "Import", "The first use of the package:"),
        ("footprint", "Memory", "Many checked calls, after a warm-up:"),
    ],
    "Growth": [("growth", "Growth", "The cost of one should not depend on how many there are:")],
    "The pytest plugin": [
        ("plugin", "An empty test", "One among 500 empty tests, with a live context:"),
    ],
    "Explaining a log": [
        ("explain", "Explaining a log", "The times include the start of the process."),
    ],
}


def provenance(figures: dict[str, Any]) -> str:
    facts = ", ".join(f"{name} {value}" for name, value in figures["machine"].items())
    return f"{facts}{', with `--quick`' * figures['quick']}"


def paragraphs(results: dict[str, Any]) -> Iterator[str]:
    if steps_of(results):
        yield f"![{CHART_TITLE}]({CHART.name})"
    machines: dict[str, list[str]] = {}
    for name, figures in results.items():
        machines.setdefault(provenance(figures), []).append(f"`{name}`")
    if machines:
        rows = [[", ".join(names), facts] for facts, names in machines.items()]
        yield markdown(["benchmarks", "measured on"], rows)
    for heading, wanted in SECTIONS.items():
        tables = [
            (caption, table)
            for name, title, caption in wanted
            if (table := results.get(name, {}).get("tables", {}).get(title))
        ]
        if tables:
            yield f"### {heading}"
        for caption, table in tables:
            yield textwrap.fill(caption, 120, break_on_hyphens=False)
            yield markdown(table["headings"], table["rows"])
    if missing := {name for wanted in SECTIONS.values() for name, *_ in wanted} - set(results):
        yield f"The file has no figures from {', '.join(f'`{x}`' for x in sorted(missing))}."


def page(text: str, results: dict[str, Any]) -> str:
    return DRAWN.sub(lambda _: "".join(f"\n{x}\n" for x in paragraphs(results)) + "\n", text)


def steps_of(results: dict[str, Any]) -> dict[str, dict[str, float]]:
    """By model, each checker's ratio. A model that no other checker was timed on is left out."""
    table = results.get("training", {}).get("tables", {}).get("A step", {"rows": []})
    steps = {
        row[0]: {x: y for x, y in [*zip(table["headings"], row, strict=True)][CHECKERS:] if y}
        for row in table["rows"]
    }
    return {model: ratios for model, ratios in steps.items() if len(ratios) > 1}


def chart(steps: dict[str, dict[str, float]]) -> str:
    """A bar for each checker under each model. Ours are dark."""
    longest = max(max(ratios.values()) for ratios in steps.values())
    lines, top = [f'<text x="10" y="22" font-weight="bold">{CHART_TITLE}</text>'], 22
    for model, ratios in steps.items():
        top += ROW + 8
        lines.append(f'<text x="10" y="{top}" font-style="italic">{escape(model)}</text>')
        for name, ratio in ratios.items():
            top, length = top + ROW, round((WIDTH - LABELS - 70) * ratio / longest)
            colour = "#1f5fa8" if name == "cublas_safe" else "#b8bec6"
            figure = f"{ratio:.{2 if ratio < 10 else 1}f}"
            lines += [
                f'<text x="{LABELS - 8}" y="{top}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{LABELS}" y="{top - 14}" width="{length}" height="18" fill="{colour}"/>',
                f'<text x="{LABELS + length + 6}" y="{top}">{figure}</text>',
            ]
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top + ROW}" '
        'font-family="sans-serif" font-size="14">'
    )
    return "\n".join([start, '<rect width="100%" height="100%" fill="white"/>', *lines, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, nargs="?", default=RESULTS, metavar="FILE")
    results = json.loads(parser.parse_args().json.read_text(encoding="utf-8"))
    PAGE.write_text(page(PAGE.read_text(encoding="utf-8"), results), encoding="utf-8")
    if steps := steps_of(results):
        CHART.write_text(chart(steps), encoding="utf-8")


if __name__ == "__main__":
    main()
