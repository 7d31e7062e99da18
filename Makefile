# Each target prepares what it needs in ./.venv. scripts/prepare-venv lists the settings.
# Paths stay relative, because make cannot quote a space in the checkout's.
BIN := .venv/bin
PARALLEL := -n auto --maxprocesses 8 --dist worksteal

.PHONY: demo test wheel old-pytest other-pythons gpu sanitize lint docs clean
# The targets share one environment.
.NOTPARALLEL:

demo:
	@scripts/prepare-venv
	$(BIN)/cublas-safe demo

# For example: make test PYTEST_ARGS="-m packaging"
test:
	@scripts/prepare-venv test nvcc
	$(BIN)/python -m pytest $(PARALLEL) $(PYTEST_ARGS)

# A manylinux wheel in dist/, which installs with no compiler. Needs micromamba, and not .venv.
wheel:
	scripts/build-wheel

# The plugin under the oldest pytest that it supports, and beside one that is older still.
old-pytest: PYTEST_ARGS ?= tests/plugin
old-pytest:
	@scripts/prepare-venv test
	for group in oldest-pytest unsupported-pytest; do \
		$(BIN)/python -m pip install --quiet --upgrade --no-warn-conflicts \
			--group $$group --target .venv/$$group || exit; \
	done
	PYTHONPATH="$$PWD/.venv/oldest-pytest" UNSUPPORTED_PYTEST="$$PWD/.venv/unsupported-pytest" \
		$(BIN)/python -m pytest $(PARALLEL) $(PYTEST_ARGS)

# The main job on conda-forge's Python 3.12 and on its newest, from that wheel.
other-pythons: wheel
	scripts/other-pythons dist/cublas_safe-*.whl python=3.12 python

# The whole suite and every benchmark, on this machine's GPU.
gpu:
	@scripts/prepare-venv test gpu
	PYTHON=$(BIN)/python scripts/gpu-check

# The tests of the C under ASan and UBSan, then the threaded ones under TSan. Needs GCC. The tests
# that are left out are of Python alone, or start many processes to run the same few lines of C.
OF_PYTHON := audit explain project plugin contracts/test_prover.py \
	findings/test_excerpts.py findings/test_programs.py findings/test_under_pytest.py \
	ci/test_annotations.py ci/test_baseline_files.py ci/test_baselines.py \
	command_line/run/test_run_sanitize.py command_line/run/test_run_uncaught.py
sanitize:
	@scripts/prepare-venv test nvcc
	scripts/sanitize address,undefined $(PARALLEL) $(OF_PYTHON:%=--ignore=tests/%) $(PYTEST_ARGS)
	scripts/sanitize thread $(PARALLEL) -k "thread or times_out" $(PYTEST_ARGS)

lint:
	@scripts/prepare-venv test lint
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/clang-format --dry-run --Werror csrc/*/*.[ch] benchmarks/*.c src/*/_tools/demo/*.c

# The manual as a site, in build/site. A broken link fails it.
docs:
	@scripts/prepare-venv docs
	$(BIN)/python docs/api_page.py
	$(BIN)/python -m sphinx --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site

clean:
	rm -rf .venv build dist .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find benchmarks csrc docs src tests -name __pycache__ -prune -exec rm -rf {} +
