"""What is read from debug information, and what becomes of that which cannot be read."""

import ctypes
import os
import random
import shutil
import struct
import subprocess
from ctypes import c_double, c_float, c_int8, c_int32, c_uint32, c_uint64, c_void_p
from pathlib import Path

import natives
import pytest
from debug_support import SOURCE, build, build_cpp
from elftools.elf.elffile import ELFFile
from support import run, run_code

import cublas_safe as cs
from cublas_safe._contracts.abi import slot_of
from cublas_safe._signatures import debug_entries, debug_info, debug_sections
from cublas_safe._signatures.debug_info import compiled_prototype

P = c_void_p
EXPECTED = {
    "run": ({"a": P, "n": c_int32}, {0: "float32"}),
    "aliased": ({"a": P, "n": c_uint64, "how": c_uint32, "fast": c_int8}, {0: "float32"}),
    "anything": (dict.fromkeys("vcusb", P), {}),
    "vectors": ({"lanes": P, "halves": P, "pairs": P}, {1: "float16", 2: "float32"}),
    "indices": ({"i": P, "rows": P, "table": P}, {0: "int32", 1: "float32", 2: "pointers"}),
    "scalars": ({"alpha": c_double, "n": c_int32, "beta": c_float}, {}),
    "by_value": ({"s": "span", "n": c_int32, "d": P}, {2: "float64"}),
    "sum": ({"a": P, "count": c_int32}, {0: "float32"}),
    "twin_of_floats": ({"f": P}, {0: "float32"}),
    "twin_of_doubles": ({"d": P}, {0: "float64"}),
    "inlined": ({"unused": c_int32, "d": P, "n": c_int32}, {1: "float64"}),
    "split": ({"i": P, "n": c_int32}, {0: "int64"}),
}
IN_CPP = {"referring": ({"alpha": P, "named_here": P}, {0: "float32", 1: "float64"})}
OPTIMISED = "-O3 -fno-semantic-interposition"
BUILDS = [
    *("-O0", "-gdwarf-4", "-gdwarf-5", OPTIMISED, f"{OPTIMISED} -gdwarf-4", f"{OPTIMISED} -flto"),
    *("-gz=zlib", "-gz=zlib-gnu", "-g3", "-gdwarf64"),
]


@pytest.fixture(autouse=True)
def forget(monkeypatch):
    """The gaps last as long as the process, and other tests must not see them."""
    monkeypatch.setattr(debug_info, "_gaps", {})
    monkeypatch.setattr(debug_info, "_libraries", {})


def summary(prototype):
    """As in EXPECTED: every pointer is a P, and a structure is its name."""
    listed = prototype.parameters
    types = [{"pointer": P, "struct": x.spelling}.get(slot_of(x.type).kind, x.type) for x in listed]
    elements = {at: x.elements for at, x in enumerate(listed) if x.elements}
    return list(zip(prototype.names, types, strict=True)), elements


def assert_reads(path, expected):
    library = ctypes.CDLL(path)
    read = {name: compiled_prototype(library[name]) for name in expected}
    assert debug_info.debug_info_gaps() == []
    found = {name: x and summary(x) for name, x in read.items()}
    assert found == {name: (list(x.items()), held) for name, (x, held) in expected.items()}
    assert [name for name, x in read.items() if x.variadic] == ["sum"]


@pytest.mark.parametrize("flags", BUILDS)
def test_prototypes_of_c(flags):
    assert_reads(build(*flags.split()), EXPECTED)


@pytest.mark.parametrize("flags", BUILDS)
def test_prototypes_of_cpp(flags, tmp_path):
    assert_reads(build_cpp(tmp_path, *flags.split()), EXPECTED | IN_CPP)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_prototypes_from_nvcc(level, tmp_path):
    command = ["nvcc", "-g", level, "-shared", "-Xcompiler", "-fPIC", "-x", "cu", SOURCE]
    path = tmp_path / "libprototypes.so"
    subprocess.run([*command, "-o", path], check=True, env=natives.compiler_environment())
    assert_reads(path, EXPECTED | IN_CPP)


def test_a_library_without_a_table_of_addresses_is_searched(tmp_path):
    path = tmp_path / "libprototypes.so"
    path.write_bytes(Path(build()).read_bytes().replace(b".debug_aranges", b".other_aranges"))
    assert_reads(path, EXPECTED)


@pytest.mark.parametrize(
    ("flags", "name"), [("-g0", "run"), ("-g1", "run"), ("-s", "run"), ("-g", "old_style")]
)
def test_what_does_not_say_how_a_function_is_called_gives_nothing(flags, name):
    assert compiled_prototype(ctypes.CDLL(build(flags))[name]) is None
    assert debug_info.debug_info_gaps() == []


def test_the_file_that_was_loaded_is_read_wherever_the_program_has_gone(tmp_path, monkeypatch):
    shutil.copy(build(), tmp_path / "librelative.so")
    monkeypatch.chdir(tmp_path)
    library = ctypes.CDLL("./librelative.so")
    monkeypatch.chdir("/")
    assert compiled_prototype(library.run).names == ["a", "n"]


def test_a_newer_build_is_not_taken_for_the_one_that_was_loaded(tmp_path):
    library = ctypes.CDLL(shutil.copy(build(), tmp_path / "libold.so"))
    os.replace(shutil.copy(build("-Dn=renamed"), tmp_path / "new"), tmp_path / "libold.so")
    assert compiled_prototype(library.run) is None


@pytest.mark.parametrize(("flag", "is_imported"), [("-g0", False), ("-g", True)])
def test_pyelftools_is_imported_only_for_debug_information(flag, is_imported):
    done = run_code(f"""
        import ctypes, sys, cublas_safe as cs
        with cs.guard():
            library = ctypes.CDLL({build(flag)!r})
            assert "elftools" not in sys.modules
            library.run(None, 1), cs.wrap(library).run(None, 1)
        print("elftools" in sys.modules)
    """)
    assert done.stdout.strip() == str(is_imported)


@pytest.mark.parametrize(
    ("module", "limit", "flag", "words"),
    [
        (debug_sections, "MOST_BYTES", "-g", "is larger than"),
        (debug_sections, "MOST_BYTES", "-gz", "is larger than"),
        (debug_entries, "MOST_ENTRIES", "-g", "takes too long to search"),
    ],
)
def test_past_a_limit_there_is_a_gap(module, limit, flag, words, monkeypatch):
    monkeypatch.setattr(module, limit, 3000 if limit == "MOST_BYTES" else 10)
    library = cs.wrap(build(flag))
    assert library.run(None, 4, 5) == 4
    assert [gap for gap in cs.report_of(library).gaps if words in gap and "libprototypes" in gap]


def places_to_damage(path):
    """The debug sections and the table of sections, at neither of which the loader looks."""
    with open(path, "rb") as file:
        elf = ELFFile(file)
        names = ("info", "abbrev", "aranges", "str")
        sections = [elf.get_section_by_name(f".debug_{name}") for name in names]
        table = elf["e_shoff"], elf["e_shnum"] * elf["e_shentsize"]
        return [*((x["sh_offset"], x["sh_size"]) for x in sections), table]


def test_damage_is_a_gap_in_the_report_and_the_call_goes_on(tmp_path):
    data = bytearray(Path(build()).read_bytes())
    start, size = places_to_damage(build())[1]
    data[start : start + size] = bytes(size)
    (path := tmp_path / "libdamaged.so").write_bytes(data)
    with cs.guard() as report:
        assert ctypes.CDLL(path).run(None, 4) == 4
    assert report.findings == []
    assert [gap for gap in report.gaps if "libdamaged.so is damaged" in gap]
    (script := tmp_path / "calls.py").write_text(f"import ctypes; ctypes.CDLL('{path}').run(0, 4)")
    assert "libdamaged.so is damaged" in run("-m", "cublas_safe", "run", script).stderr


def test_entries_that_lead_in_a_circle_are_a_gap(tmp_path):
    source = tmp_path / "blocks.c"
    source.write_text("int run(int n) { { int a = n; n += a; } { int b = n; n += b; } return n; }")
    path = Path(shutil.copy(natives.build(source, "-g", "-O0"), tmp_path / "libcircle.so"))
    with open(path, "r+b") as file:
        (unit,) = ELFFile(file).get_dwarf_info().iter_CUs()
        block = next(x for x in unit.iter_DIEs() if x.tag == "DW_TAG_lexical_block")
        file.seek(places_to_damage(path)[0][0] + block.attributes["DW_AT_sibling"].offset)
        file.write(struct.pack("I", block.offset))
    assert compiled_prototype(ctypes.CDLL(path).run) is None
    assert "libcircle.so is damaged" in debug_info.debug_info_gaps()[0]


@pytest.mark.parametrize("flags", ["-gdwarf-4", OPTIMISED, "-gz"])
def test_random_damage_gives_a_prototype_or_a_gap(flags, tmp_path):
    original = Path(build(*flags.split()))
    whole, places, chance = original.read_bytes(), places_to_damage(original), random.Random(15)
    words = [b"\0", b"\xff" * 8, b"\x80" * 12, struct.pack("I", 12), struct.pack("Q", 1 << 40)]
    path = Path(shutil.copy(original, tmp_path / "libfuzzed.so"))
    library, gaps, rounds = ctypes.CDLL(path), 0, 80
    first = min(start for start, _ in places)
    for _ in range(rounds):
        data = bytearray(whole)
        start, size = chance.choice(places)
        for _ in range(chance.choice((1, 2, 8))):
            at, word = start + chance.randrange(size), chance.choice([*words, chance.randbytes(2)])
            data[at : at + len(word)] = word
        with open(path, "r+b") as file:  # the part that is mapped must stay as it is
            file.seek(first)
            file.write(data[first:])
        debug_info._libraries.clear()
        debug_info._gaps.clear()
        for name in EXPECTED:
            if prototype := compiled_prototype(library[name]):
                assert all(type(parameter) is str for parameter in prototype.names)
        gaps += bool(debug_info.debug_info_gaps())
    assert 0 < gaps < rounds


def test_an_exception_from_a_signal_handler_is_no_damage(monkeypatch):
    def on_alarm(*_):
        raise TimeoutError

    function = ctypes.CDLL(build()).run
    with monkeypatch.context() as patch, pytest.raises(TimeoutError):
        patch.setattr(debug_entries.Entries, "find", on_alarm)
        compiled_prototype(function)
    assert compiled_prototype(function) and debug_info.debug_info_gaps() == []
