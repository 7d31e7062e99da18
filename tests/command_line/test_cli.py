import re

from support import run

NO_GPU = {"CUBLAS_SAFE_SIMULATE": "0", "CUDA_VISIBLE_DEVICES": ""}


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

    total, *parts = map(int, re.findall(r"(\d+) (?:routines|of)", rules()))
    assert total == sum(parts) and "173 of cuSOLVER" in rules() and "cublasXt" not in rules()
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
