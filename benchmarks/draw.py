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
HARDWARE = ("CPU", "cores", "GPU", "Python")

# By heading: the benchmark and title of each table, and the sentence that goes before it.
SECTIONS = {
    "Whole programs": [
        (
            "training",
            "A step",
            "The training step is that of a four-layer transformer in torch; only the large "
            "float32 one keeps the GPU busy. The Triton step is a decoder that launches five "
            "kernels of its own 28 times. The sanitizers are timed on three of the steps. Each "
            "checker's column is a ratio to the time with none.",
        ),
    ],
    "Checked products": [
        (
            "checked_calls",
            "Small products",
            "Products in float32 with a given `out`, on CuPy arrays unless the heading says "
            'tensors. "C" is `cublasSgemm` in a C loop. nvmath allocates its result.',
        ),
        ("checked_calls", "Large products", "The same, for large matrices:"),
    ],
    "Calls of a library": [
        (
            "guard",
            "A C loop",
            "Calls of cuBLAS from a C loop. A call that fails is also recorded, with its place.",
        ),
        ("guard", "compute-sanitizer", "The same products under compute-sanitizer:"),
        ("boundary", "Steady state", "A ctypes call of a function that does nothing:"),
    ],
    "Launches": [
        ("launches", "A launch", "The same launch again and again, from a C loop:"),
        ("launches", "New sizes", "Launches with random sizes, up to 2,048 rows and columns:"),
    ],
    "Kernels on the simulator": [
        (
            "simulated_kernels",
            "Kernels on the simulator",
            "One launch on one core, with every check on. Numba's CUDA simulator runs the same "
            "kernel, written in Python, at the smallest sizes.",
        ),
    ],
    "The pytest plugin": [
        ("plugin", "An empty test", "One among 500 empty tests, with a live context:"),
    ],
}


def provenance(figures: dict[str, Any]) -> str:
    machine = figures["machine"]
    facts = ", ".join(f"{name} {machine[name]}" for name in HARDWARE if name in machine)
    return f"{facts}{', with `--quick`' * figures['quick']}"


def paragraphs(results: dict[str, Any]) -> Iterator[str]:
    if steps_of(results):
        yield f"![{CHART_TITLE}]({CHART.name})"
    machines: dict[str, set[str]] = {}
    for heading, wanted in SECTIONS.items():
        tables = [
            (name, caption, table)
            for name, title, caption in wanted
            if (table := results.get(name, {}).get("tables", {}).get(title))
        ]
        if tables:
            yield f"## {heading}"
        for name, caption, table in tables:
            machines.setdefault(provenance(results[name]), set()).add(f"`{name}`")
            yield textwrap.fill(caption, 120, break_on_hyphens=False)
            yield markdown(table["headings"], table["rows"])
    rows = [[", ".join(sorted(names)), facts] for facts, names in machines.items()]
    yield from ("## Machines", markdown(["benchmarks", "measured on"], rows))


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
