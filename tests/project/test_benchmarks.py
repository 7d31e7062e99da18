"""The page of figures is what the benchmarks' file gives, and one failure loses no other figure."""

import importlib
import json
from itertools import chain
from xml.etree import ElementTree

import pytest
from support import ROOT


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module


def test_the_page_and_its_chart_are_drawn_from_the_results(module):
    draw = module("draw")
    results = json.loads(draw.RESULTS.read_text(encoding="utf-8"))
    text = draw.PAGE.read_text(encoding="utf-8")
    assert draw.page(text, results) == text
    assert draw.chart(draw.steps_of(results)) == draw.CHART.read_text(encoding="utf-8")


def test_a_race_reaches_the_page(module, tmp_path):
    harness, draw = module("harness"), module("draw")
    rounds = {"cs <1>": [3.0, 6.0, 9.0], "C": [2.0, 4.0, 6.0]}
    timings = harness.Timings(harness.medians(rounds), rounds, {"torch": "it is missing"})
    ratios = [harness.Ratio("cs <1>", "C"), harness.Ratio("torch", "C")]
    harness.Report(path := tmp_path / "x.json").races(
        "Small products", "n", {"64": timings}, ratios
    )
    results = {"checked_calls": json.loads(path.read_text())}
    page = draw.page("kept\n<!-- drawn -->\nold\n<!-- end -->", results)
    assert "| 64 | 4.00 | 1.500 |  |" in page
    assert page.startswith("kept") and "\nold\n" not in page
    assert "performance.svg" not in page and "| `checked_calls` | CPU " in page
    assert "## Checked products" in page and "## Launches" not in page


def test_the_chart_has_the_steps_that_another_checker_was_timed_on(module):
    draw = module("draw")
    rows = [["a <1>", 5.0, 1.25, None, 12.5], ["b", 7.0, 1.5, "", ""]]
    table = {"headings": ["model", "ms", "cublas_safe", "one", "other"], "rows": rows}
    bars = ElementTree.fromstring(
        draw.chart(draw.steps_of({"training": {"tables": {"A step": table}}}))
    )
    assert [x.text for x in bars if x.text][1:] == ["a <1>", "cublas_safe", "1.25", "other", "12.5"]
    ours, others = (int(x.get("width")) for x in bars if x.get("x") and x.get("width"))
    assert others == 10 * ours


def test_every_table_that_the_page_asks_for_is_one_that_a_benchmark_writes(module):
    for name, title, _ in chain(*module("draw").SECTIONS.values()):
        assert f'"{title}"' in (ROOT / f"benchmarks/{name}.py").read_text(), title


def test_a_benchmark_that_fails_keeps_its_tables_and_the_others(module, tmp_path, monkeypatch):
    run = module("run")
    monkeypatch.setattr(run, "HERE", tmp_path)
    write = "import sys\nwith open(sys.argv[2], 'w') as f: f.write('{\"tables\": {\"t\": 1}}')\n"
    scripts = {"late": write + "raise SystemExit(3)", "early": "1 / 0", "fine": write}
    for name, code in scripts.items():
        (tmp_path / f"{name}.py").write_text(code)
    (path := tmp_path / "all.json").write_text('{"early": "from an earlier run"}')
    (each := run.Run(path, quick=True)).each(list(scripts))
    assert each.failed == ["late", "early"]
    figures = {"tables": {"t": 1}}
    expected = {"early": "from an earlier run", "late": figures, "fine": figures}
    assert json.loads(path.read_text()) == expected


def test_a_peers_silence_counts_only_if_it_watched_the_whole_program(module):
    peers = module("peers")
    (tool,) = (tool for tool in peers.TOOLS if tool.name == "compute-sanitizer")
    ran, clean = f"{peers.STARTED}\n{peers.FINISHED}\n", "========= ERROR SUMMARY: 0 errors"
    fault = "========= Invalid __global__ read of size 4 bytes"
    assert tool.verdict(ran + fault) == "Invalid __global__ read"
    assert tool.verdict(ran + clean) == peers.NOTHING
    for output in (ran, peers.STARTED + clean, fault):
        assert tool.verdict(output) == peers.COULD_NOT_RUN
