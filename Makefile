PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint reference data benchmark benchmark-all reproduce

demo: .venv/has-milcli
	$(BIN)/mil train sample_data/train.csv -o demo.joblib
	$(BIN)/mil predict sample_data/test.csv -m demo.joblib | head -5
	$(BIN)/mil evaluate sample_data/test.csv -m demo.joblib --report demo.html

test: .venv/has-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict milcli
	$(BIN)/lint-imports

reference: .venv/has-dev
	$(BIN)/python -m tests.reference > docs/reference.md

data: .venv/has-benchmark
	$(BIN)/python -m benchmarks.fetch

benchmark: data
	$(BIN)/python -m benchmarks.wide suite

benchmark-all: data
	$(BIN)/python -m benchmarks

reproduce: data
	$(BIN)/python -m benchmarks.musk
	$(BIN)/python -m benchmarks.papers

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-milcli: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	$(BIN)/python -c "import compileall; compileall.compile_dir('milcli', quiet=1)"
	touch $@
