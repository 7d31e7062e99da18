# A GitHub workflow that checks smallblas.py with no GPU. Its commands work in any CI.
on: [push, pull_request]
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      # CUBLAS_SAFE is a variable of the repository: the URL of a wheel, or git+URL of the source.
      - run: pip install "cublas-safe[simulator,pytest] @ ${{ vars.CUBLAS_SAFE }}"
      # nvcc needs no GPU either. `cublas-safe doctor` prints these two commands.
      - run: pip install --no-deps --target cuda 'nvidia-cuda-nvcc==13.0.*' 'nvidia-nvvm==13.0.*' 'nvidia-cuda-crt==13.0.*' 'nvidia-cuda-cccl==13.0.*' 'nvidia-cuda-runtime==13.0.*'
      - run: ln -s lib cuda/nvidia/cu13/lib64 && ln -s libcudart.so.13 cuda/nvidia/cu13/lib/libcudart.so
      - run: cuda/nvidia/cu13/bin/nvcc -g -lineinfo -cudart shared -shared -Xcompiler -fPIC largest.cu -o liblargest.so
      - run: cublas-safe audit smallblas.py --simulate --require-calls
      - run: pytest --cublas-safe-simulate --cublas-safe-require-calls
