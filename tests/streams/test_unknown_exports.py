"""An export of the driver or the runtime that we do not know is counted, and orders everything."""

import re
from ctypes import CDLL

import natives
import pytest
from export_support import every_export
from nvidia_headers import newest_headers
from stream_support import array, must, read, stream, write
from support import run_code

import cublas_safe as cs


def stand_in(folder, library, names):
    (source := folder / "later.c").write_text(
        "".join(f"int {x}() {{ return 0; }}\n" for x in names)
    )
    return natives.build(source, name=f"{library}.so.later", cuda=False)


def race_across(function):
    x, left, right = array(), stream(), stream()
    must("cuCtxSynchronize")
    with cs.guard() as report:
        write(x, left)
        function()
        read(x, right)
        races = [report.expect("stream-race") for _ in report.findings]
    must("cuCtxSynchronize")
    return races, report


@pytest.mark.parametrize(
    ("library", "name"), [("libcuda", "cuJoinStreams"), ("libcudart", "cudaJoinStreams")]
)
def test_it_is_a_gap_and_no_race_until_the_device_has_been_waited_for(tmp_path, library, name):
    races, report = race_across(CDLL(stand_in(tmp_path, library, [name]))[name])
    assert (races, report.unchecked) == ([], {name: 1})
    assert any(gap.startswith(f"{name} has no contract") for gap in report.gaps)
    assert race_across(lambda: None)[0]


def test_a_known_export_that_orders_nothing_hides_no_race(tmp_path):
    races, report = race_across(CDLL(stand_in(tmp_path, "libcuda", ["cuCtxGetId"])).cuCtxGetId)
    assert races and not report.unchecked


def test_every_function_of_the_newest_headers_is_known_or_counted(tmp_path):
    libraries = {"libcuda": ("cuda.h", "cu"), "libcudart": ("cuda_runtime_api.h", "cuda")}
    for library, (header, prefix) in libraries.items():
        text = (newest_headers() / header).read_text()
        declared = set(re.findall(rf"CUDA(?:RT)?API\s+({prefix}[A-Z]\w+)\s*\(", text))
        assert len(declared) > 250
        later = sorted({*declared, f"{prefix}OfALaterRelease"} - set(every_export()))
        run_code(f"""
            import ctypes, cublas_safe as cs
            library = ctypes.CDLL({stand_in(tmp_path, library, later)!r})
            with cs.guard() as report:
                for name in {later}: library[name]()
            assert sorted(report.unchecked) == {later}
            assert sorted(gap.split()[0] for gap in report.gaps if "no contract" in gap) == {later}
        """)
