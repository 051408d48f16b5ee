# Needs only Python 3.11 or later. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel bench figures clean

demo: .venv/installed
	mkdir -p build
	$(BIN)/sampler rou --density "exp(-abs(x)**5/2)" -n 1000 --seed 1 -o build/draws.csv --plot build/draws.png

test: .venv/installed-test
	$(BIN)/pytest -q -n 2

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Builds the wheel, and runs the main job from it in a fresh environment outside the checkout.
wheel: .venv/installed
	rm -rf build/lib dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	set -e; dir=$$(mktemp -d); trap 'rm -rf "$$dir"' EXIT; \
	$(PYTHON) -m venv "$$dir"; "$$dir/bin/pip" install --quiet dist/*.whl; cd "$$dir"; \
	bin/sampler rou --density "exp(-abs(x)**5/2)" -n 1e5 --seed 1 -o draws.csv --plot draws.png; \
	bin/sampler check draws.csv --density "exp(-abs(x)**5/2)"

bench: .venv/installed-bench
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/joint.py
	$(BIN)/python benchmarks/each.py
	$(BIN)/python benchmarks/tables.py

figures: demo
	PATH="$(CURDIR)/$(BIN):$$PATH" $(MAKE) -C examples classroom out/dalitz.npy
	cp build/draws.png $(addprefix examples/out/,fifth-power-box.png fifth-power-fan.png chain.png dalitz.png) docs/figures/

clean:
	rm -rf .venv build dist examples/out

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q sampler_cli
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
