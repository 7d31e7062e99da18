# A GitHub workflow that checks smallblas.py with no GPU. Its last two commands work in any CI.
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
      - run: cublas-safe audit smallblas.py --simulate --require-calls
      - run: pytest --cublas-safe-simulate --cublas-safe-require-calls
