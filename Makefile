PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint perf gpu

demo: .venv/.installed
	$(BIN)/bench run --model enc_dec+local+rank60

# Idle threads must not spin on the other worker's core. Many tests start Python, so keep bytecode.
test: .venv/.installed-dev
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
		$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# mypy finds the packages by their installed names, through a link called boldbench.
lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/typed && ln -sfn "$(CURDIR)" .venv/typed/boldbench
	cd .venv/typed && MYPYPATH=. ../bin/mypy --config-file ../../pyproject.toml \
		-p boldbench.registry -p boldbench.plugins -p boldbench.benchmark
	$(BIN)/lint-imports --no-cache

perf: .venv/.installed-dev
	$(BIN)/pytest tests/perf --benchmark-columns=min,median,iqr --benchmark-sort=mean

gpu:
	PYTHON="$(PYTHON)" tests/gpu-checks

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[dev]"
	touch $@ .venv/.installed
