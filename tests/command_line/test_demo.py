"""The demo finds each of its mistakes, and the manual's pictures are what it prints."""

import re
import runpy
import shutil
from xml.etree import ElementTree

import pytest
from nvcc_support import compiled
from support import ROOT, SIMULATED, run

from cublas_safe._tools.commands.demo import SOURCES

PICTURES = runpy.run_path(str(ROOT / "docs/pictures.py"))


def without_addresses(text):
    return re.sub(r"0x[0-9a-f]+", "0x", text)


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """The settings of the folder that it is started in do not reach it."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "pyproject.toml").write_text('[tool.cublas-safe]\nignore = ["stream-race"]')
    return run("-m", "cublas_safe", "demo", cwd=folder).stdout


def test_a_refused_product_is_followed_by_a_right_one(printed):
    assert ("Running on the simulator" if SIMULATED else "Running on a GPU") in printed
    assert "[15. 22.]" in printed.partition("CheckError: [host-pointer] sgemm")[2]


def test_each_finding_shows_the_lines_of_its_mistake(printed):
    assert re.findall(r"(?m)^cublas-safe: error: \[(.*?)\]|^ +\d+ \| (\S+)", printed) == [
        *[("host-pointer", ""), ("", "cublasSgemm_v2(handle,"), ("", "lib.square(a.ctypes.data,")],
        *[("use-after-free", ""), ("", "upload(x,")],
        *[("stream-race", ""), ("", "download(host.ctypes.data,")],
        *[("out-of-bounds", ""), ("", "if"), ("", "driver.cuLaunchKernel(fill,")],
    ]
    assert printed.count("\ncublas_safe.CheckError: ") == 2


def test_it_says_when_it_falls_back_to_the_simulator():
    done = run("-m", "cublas_safe", "demo", CUBLAS_SAFE_SIMULATE="0", CUDA_VISIBLE_DEVICES="")
    assert done.stdout.startswith("No GPU was found.\nRunning on the simulator.")


def test_nvccs_form_of_the_kernel_gets_the_same_finding_and_its_repair_none(printed, tmp_path):
    def launch(source, status):
        (tmp_path / "fill.cu").write_text(source)
        shutil.copy(compiled(tmp_path / "fill.cu", "-ptx", "-lineinfo", name="fill.ptx"), tmp_path)
        return run("-m", "cublas_safe", "run", "launch.py", cwd=tmp_path, status=status)

    shutil.copy(SOURCES / "launch.py", tmp_path)
    source = (SOURCES / "fill.cu").read_text()
    assert launch(source, 1).stderr.partition("\n")[0] in printed.splitlines()
    assert launch(source.replace("<=", "<"), 0).stdout == "1000.0\n"


@pytest.mark.parametrize("rule", PICTURES["RULES"])
def test_a_picture_shows_what_the_demo_prints(printed, rule):
    picture = ElementTree.parse(ROOT / f"docs/{rule}.svg")
    shown = "".join(x.text for x in picture.iterfind(".//{*}text"))
    texts = shown, PICTURES["finding"](printed, rule)
    drawn, real = ("".join(without_addresses(text).split()) for text in texts)
    assert drawn == real, "run docs/pictures.py"
