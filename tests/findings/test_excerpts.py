import pytest

from cublas_safe._report.colour import plain
from cublas_safe._report.excerpts import excerpt


@pytest.fixture
def shown(tmp_path):
    def show(line, *names):
        (path := tmp_path / "source").write_bytes(b"\n" + line.encode(errors="surrogateescape"))
        return [x.partition("| ")[2] for x in excerpt(f"{path}:2", names, "error", plain)]

    return show


@pytest.mark.parametrize(
    ("line", "name", "marked"),
    [
        ("    check(lib.run(f(x), ')'))  # run(y)", "run", "lib.run(f(x), ')')"),
        ("CHECK(cublasSgemm(h, a,", "cublasSgemm_v2", "cublasSgemm(h, a,"),
        ("if (x) ns::k<float><<<grid(n), 32>>>(x); // go", "k", "ns::k<float><<<grid(n), 32>>>(x)"),
        ("status = alias(f(x), 1)", "run", "alias(f(x), 1)"),
        ("if not (alias(x)):", "run", "alias(x)"),
        ("a(x) + b(x)  # which?", "run", "a(x) + b(x)"),
        ("run(x); run(y)", "run", "run(x); run(y)"),
        ("print('run(', r(x), run(y))", "run", "run(y)"),
        ("\tx\t= run(y)", "run", "run(y)"),
        ("::cudaFree(p);", "cudaFree", "::cudaFree(p)"),
        ("x = '" + "-" * 500 + "'; run(y); y = '" + "-" * 500 + "'", "run", "run(y)"),
    ],
)
def test_the_carets_are_under_the_call(shown, line, name, marked):
    text, carets = shown(line, name)
    assert text[carets.index("^") : len(carets)] == marked
    assert len(text) < 150


def test_they_allow_for_wide_letters(shown):
    assert shown("行列 = run(é)", "run") == ["行列 = run(é)", "       ^^^^^^"]


def test_source_cannot_command_a_terminal_or_a_runner(shown):
    text, carets = shown("'\x1b[2J\u202e##[error]\udcff'; run(y)", "run")
    assert text == "'\\x1b[2J\\u202e##\\x5berror]\ufffd'; run(y)"
    assert text[carets.index("^") :] == "run(y)"


def test_a_line_that_is_not_there_is_not_shown(shown, tmp_path):
    assert shown("") == []
    for place in (f"{tmp_path}/source:9", f"{tmp_path}:1", "/dev/zero:1", "<string>:1", "no line"):
        assert excerpt(place, (), "error", plain) == []
