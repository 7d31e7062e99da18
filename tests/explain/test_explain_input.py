"""Logs as people paste them, and logs of any size."""

import gzip
import io
import textwrap
import tracemalloc

import pytest
from explain_support import NAMES, explained, kinds, log, marked, only_cause, prefixed
from hypothesis import given, settings
from hypothesis import strategies as st

from cublas_safe._tools.explain import decoding
from cublas_safe._tools.explain.explanation import as_text, explain
from cublas_safe._tools.explain.grouping import MOST_CAUSES

STAMP = "2026-03-01T12:00:07.1234567Z "


def each_line(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines())


def visible(text):
    return text.replace("\x1b[1m", "").replace("\x1b[0m", "")


def wrapped(text, width=80):
    lines = visible(text).splitlines()
    return "".join(f"{s[n : n + width]}\n" for s in lines for n in range(0, len(s), width))


FORMS = {
    "mixed": each_line(lambda line: f"{line}\n7 of 9 steps done, loss=0.25"),
    "prose": lambda text: f"Hello, {'my program fails, ' * 20}\n```\n{text}```\nThanks",
    "indented": lambda text: prefixed(text, "    "),
    "unindented": each_line(lambda line: " ".join(line.split())),
    "tabs": lambda text: text.replace("    ", "\t"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "double-spaced": lambda text: text.replace("\n", "\n\n"),
    "quoted": lambda text: prefixed(text, "> > "),
    "stamped": lambda text: prefixed(text, STAMP),
    "clock": lambda text: prefixed(text, "[12:00:07] "),
    "numbered": lambda text: "".join(f"{n:6}\t{s}\n" for n, s in enumerate(text.splitlines())),
    "coloured": each_line(lambda line: f"\x1b[1;31m{line[:12]}\x1b[0m{line[12:]}\x1b[K"),
    "progress bar": each_line(lambda line: f" 50%|##  |\r{line}"),
    "bar of equals signs": each_line(lambda line: f"3/9 [=========>....] - ETA: 0s\n{line}"),
    "mpirun": lambda text: prefixed(text, "[job]<stderr>:"),
    "wrapped": wrapped,
    "wrapped at 120": lambda text: wrapped(text, 120),
    "wrapped, trimmed": lambda text: each_line(str.rstrip)(wrapped(text)),
    "wrapped, quoted": lambda text: prefixed(wrapped(text), "> "),
    "stamped, wrapped": lambda text: wrapped(prefixed(text, STAMP)),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "utf-32-be with a mark": lambda text: f"\ufeff{text}".encode("utf-32-be"),
    "utf-16-be with a mark": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "latin-1": lambda text: f"caf\xe9\n{text}".encode("latin-1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_log_changes_nothing(form):
    for name in NAMES:
        assert explained(FORMS[form](log(name))) == explained(log(name)), name


@pytest.mark.parametrize("name", NAMES)
def test_wrapping_at_spaces_keeps_a_log_whole_and_a_traceback_sticky(name):
    text = each_line(lambda line: textwrap.fill(line, 72, break_on_hyphens=False))(log(name))
    if name.startswith("traceback"):  # no marker shows where its lines begin
        assert only_cause(text)["code"]["sticky"]
    else:
        assert explained(text) == explained(log(name))


@pytest.mark.parametrize("bar", ["[=========>....]", "[==============>.]", "[=========]"])
def test_a_progress_bar_on_the_same_line_hides_no_error(bar):
    text = log("cpp-null").replace("========= Invalid", f"3/9 {bar} - ETA: 0s========= Invalid")
    assert explained(text) == explained(log("cpp-null"))


def test_a_wrap_after_a_whole_word_keeps_the_calls_apart():
    assert explained(wrapped(log("cpp-api"), 97)) == explained(log("cpp-api"))


def test_assertions_of_equal_length_are_not_one_wrapped_line():
    line = "cuda/Loss.cu:250: nll: block: [0,0,0], thread: [{},0,0] Assertion `t >= 0` failed.\n"
    cause = only_cause("".join(map(line.format, range(32))))
    assert (cause["details"][0], cause["count"]) == ("`t >= 0`", 32)


@pytest.mark.parametrize("form", ["wrapped", "utf-16", "coloured"])
def test_the_ends_of_chunks_change_nothing(form, monkeypatch):
    text = FORMS[form](log("cpp-cublas") * 3)
    expected = explained(text)
    for size in range(1500, 1540):
        monkeypatch.setattr(decoding, "CHUNK", size)
        assert explained(text) == expected


@pytest.mark.parametrize("name", ["cpp-overrun", "cpp-barrier", "cpp-race-hazards", "cpp-leak"])
def test_a_log_cut_anywhere_after_its_first_error_keeps_its_one_cause(name):
    text = log(name)
    kind = only_cause(text)["kind"]
    for end in range(text.index("========= \n"), text.index(" SUMMARY")):
        result = explained(text[:end])
        assert [cause["kind"] for cause in result["causes"]] == [kind], text[:end]
        assert "ends before the sanitizer's summary" in as_text(result)


def test_a_log_without_its_start_does_not_blame_the_later_calls():
    text = log("cpp-cublas")
    cause = only_cause(text[text.index("========= Program hit") - 200 :])
    assert (cause["kind"], cause["consequences"]) == ("sticky-error", 27)
    assert "earlier in the full log" in cause["next"][-1]


@pytest.mark.parametrize("start", ["Invalid __glo", "Program hit cudaErrorIllegalAd", "Leaked 25"])
def test_a_log_cut_in_its_first_heading_is_not_clean(start):
    assert kinds(marked("COMPUTE-SANITIZER", start)) == ["unprinted"]


def test_a_clean_run_does_not_excuse_a_piece_of_an_earlier_one():
    piece = marked("    by thread (0,0,0) in block (0,0,0)", "")
    assert kinds(piece + log("cpp-clean")) == ["unprinted"]
    assert kinds(marked("COMPUTE-SANITIZER", "Invalid __glo") + log("cpp-clean")) == ["unprinted"]
    assert kinds(piece + marked("ERROR SUMMARY: 0 errors")) == []


def test_an_access_cut_before_its_address_is_not_certain():
    assert only_cause(log("cpp-misaligned").partition("=========     Access")[0])["likely"]


@pytest.mark.parametrize(
    ("name", "end"), [("traceback-torch", "side assert"), ("traceback-cupy", "GAL_ADDRESS")]
)
def test_a_later_error_that_is_cut_short_is_no_new_cause(name, end):
    assert kinds(log(name).partition(end)[0]) == kinds(log(name))


WITH_NULS = {
    "utf-16 after a clean run in utf-8": lambda x: log("cpp-clean").encode() + x.encode("utf-16"),
    "utf-16-le after a line of Chinese": lambda text: f"训练\n{text}".encode("utf-16-le"),
    "emptied while open": lambda text: bytes(4097) + text.encode(),
}


@pytest.mark.parametrize("form", WITH_NULS)
def test_nul_bytes_are_named_and_the_remedy_works(form):
    damaged = WITH_NULS[form](log("cpp-null"))
    with pytest.raises(ValueError, match=r"NUL bytes.*tr -d '\\0'"):
        explained(damaged)
    assert kinds(damaged.replace(b"\0", b"")) == kinds(log("cpp-null"))


def test_a_compressed_log_is_named():
    with pytest.raises(ValueError, match="zcat"):
        explained(gzip.compress(b"log"))


def test_control_characters_are_escaped():
    text = as_text(explained(log("cpp-null").replace("total", "a\x1bc\x07\x08\x9b\u202e")))
    assert r"kernel a\x1bc\x07\x08\x9b\u202e read" in text


JUNK = st.text(st.characters(codec="utf-8", exclude_characters="\0\u0a00"), max_size=9)


@settings(deadline=None, max_examples=150, database=None)
@given(st.sampled_from(NAMES), st.randoms(use_true_random=True), JUNK)
def test_a_mangled_log_gives_printable_text(name, random, junk):
    lines = log(name).splitlines()[:40]
    for _ in range(8):
        line, at = random.choice(lines), random.randrange(90)
        lines[random.randrange(len(lines))] = line[:at] + junk + line[at + random.randrange(30) :]
    text = as_text(explained(marked("COMPUTE-SANITIZER") + "\n".join(lines)))
    assert text.replace("\n", "").isprintable()


def many_kernels(count):
    record = marked(
        "Invalid __global__ read of size 4", " at k{0}()+0x1", " Address 0x8 is out", ""
    )
    return "".join(record.format(n) for n in range(count))


def test_causes_past_the_limit_are_counted():
    result = explained(many_kernels(MOST_CAUSES + 5))
    assert len(result["causes"]) == MOST_CAUSES
    assert "5 reports beyond" in as_text(result)
    assert "--json has the 190 not shown" in as_text(result)


GROWING = {
    "an endless line": lambda n: marked("COMPUTE-SANITIZER") + "x" * (n * 400),
    "an endless wrapped line": lambda n: wrapped(log("cpp-null") + marked("at " + "x" * n * 100)),
    "an endless record": lambda n: marked(
        "Leaked 1 bytes", *(f"Host Frame: f{i} [0x1] in a" for i in range(n))
    ),
    "distinct kernels": many_kernels,
    "distinct processes": lambda n: "".join(
        f"[rank{i}] {marked('Leaked 1 bytes')}" for i in range(n)
    ),
}


@pytest.mark.parametrize("shape", GROWING)
def test_memory_does_not_grow_with_the_log(shape, monkeypatch):
    monkeypatch.setattr(decoding, "CHUNK", 1 << 14)

    def peak(size):
        stream = io.BytesIO(GROWING[shape](size).encode())
        tracemalloc.start()
        try:
            explain(stream)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(12_000) < peak(3_000) + 300_000
