import re

from support import SIMULATED, run

NO_GPU = {"CUBLAS_SAFE_SIMULATE": "0", "CUDA_VISIBLE_DEVICES": ""}


def test_demo_shows_a_refusal_between_two_products():
    text = run("-m", "cublas_safe", "demo").stdout
    assert ("Running on the simulator" if SIMULATED else "Running on a GPU") in text
    before, after = text.split("CheckError: [host-pointer] sgemm")
    assert "506." in before
    assert "506." in after


def test_demo_refuses_the_mistake_inside_a_library_and_then_runs_its_repair():
    text = run("-m", "cublas_safe", "demo").stdout
    finding, after = text.split("CheckError: [host-pointer] cublasSgemm_v2")[1].split(">>>")
    assert "B and C have the same fault" in finding
    assert "called from run() in libdemo.so" in finding
    assert "hint: A was copied to 0x" in finding
    assert "506." in after


def test_demo_finds_a_freed_array_and_a_race_in_a_program_that_does_not_import_us(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.cublas-safe]\nignore = ["stream-race"]')
    text = run("-m", "cublas_safe", "demo", cwd=tmp_path).stdout
    listing, findings = text.partition(">>>")[0].split("$ cublas-safe run program.py")
    freed, _, race = re.findall(r"(?m)^ +(\d+) .*#", listing)
    found = re.findall(r"(?s)error: \[([\w-]+)\].*?called from program.py:(\d+)", findings)
    assert found == [("use-after-free", freed), ("stream-race", race)]
    assert "failed: 2 errors;" in findings and "refused" not in findings


def test_demo_says_when_it_falls_back_to_the_simulator():
    text = run("-m", "cublas_safe", "demo", **NO_GPU).stdout
    assert text.startswith("No GPU was found.\nRunning on the simulator.")


def test_doctor_lists_driver_gpus_and_cublas():
    lines = run("-m", "cublas_safe", "doctor").stdout.splitlines()
    assert {"driver", "GPU 0", "cuBLAS"} <= {line.partition(":")[0] for line in lines}
    assert "libcublas" in lines[-1]


def test_doctor_says_what_is_missing():
    assert "CUBLAS_SAFE_SIMULATE=1" in run("-m", "cublas_safe", "doctor", status=1, **NO_GPU).stdout


def test_misuse_exits_with_2():
    assert "invalid choice" in run("-m", "cublas_safe", "nonsense", status=2).stderr


def test_rules_explains_a_rule_or_a_routine():
    def rules(*name, status=0):
        done = run("-m", "cublas_safe", "rules", *name, status=status)
        return " ".join((done.stdout + done.stderr).split())

    assert "routines that take data pointers have a contract" in rules()
    assert "repair: copy the data" in rules("host-pointer")
    gemm = rules("cublasSgemm")
    assert "const float *A device; reads m by k (swapped unless transa is OP_N)" in gemm
    assert gemm.index("cublasSgemm_v2") < gemm.index("cublasSgemm (legacy")
    assert "needs no contract" in rules("cublasXtSgemm")
    assert "did you mean 'overlap'" in rules("overlapp", status=2)


def test_the_simulator_variable_may_be_set_after_the_import():
    code = (
        "import os, cublas_safe as cs; os.environ['CUBLAS_SAFE_SIMULATE'] = '1'; cs.empty(1, 'f4')"
    )
    run("-c", code + "; assert 'simulator' in open('/proc/self/maps').read()", **NO_GPU)


def test_a_bad_simulator_variable_is_refused_at_the_first_use():
    bad, words = {"CUBLAS_SAFE_SIMULATE": "banana"}, "must be 1 or 0, not 'banana'"
    text = run("-m", "cublas_safe", "doctor", status=2, **bad).stderr
    assert text == f"cublas-safe: CUBLAS_SAFE_SIMULATE {words}\n"
    done = run("-c", "import cublas_safe as cs; print('imported'); cs.sgemm", status=1, **bad)
    assert (done.stdout, words in done.stderr) == ("imported\n", True)


def test_run_points_from_a_missing_script_to_the_module():
    assert "write -m timeit" in run("-m", "cublas_safe", "run", "timeit", status=2).stderr
