# Needs only Python 3.11 or later, and make. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
PAPER := --out results/paper --overwrite
FIGURES := $(addprefix figure,3 4 5 6 7 8 9)

.PHONY: demo test test-oldest lint sweep tables table1 table4 table5 figures $(FIGURES) design paper bench survey
.NOTPARALLEL:

demo: .venv/.core
	$(BIN)/hierrl run configs/3door.yaml

test: lint
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# The same tests, with every dependency at its floor in pyproject.toml.
test-oldest: .venv/oldest/.ready
	.venv/oldest/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile

.venv/oldest/.ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv/oldest
	grep -oE '"[a-z0-9]+(\[[a-z]+\])?>=[0-9.]+"' pyproject.toml \
		| sed -E 's/"|\[.*\]//g; s/>=/==/' > .venv/oldest/floors.txt
	.venv/oldest/bin/pip install --quiet --disable-pip-version-check \
		--constraint .venv/oldest/floors.txt --editable '.[dev,deep,cluster]'
	@touch $@

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

sweep: .venv/.core
	$(BIN)/hierrl sweep

table1 table4 table5: table%: .venv/.core
	$(BIN)/hierrl table $* --runs 2000 $(PAPER)

figure8 figure9: .venv/.deep
$(FIGURES): figure%: .venv/.core
	$(BIN)/hierrl figure $* $(PAPER)

tables: table1 table4 table5
figures: $(FIGURES)
paper: tables figures design

# hierrl's own result: on 4door, a reward that is both fast and leaves the path alone.
design: .venv/.core
	rm -f results/paper/4door-design.yaml
	$(BIN)/hierrl design 4door --out results/paper/4door-design.yaml

bench: .venv/.bench
	$(BIN)/python scripts/benchmark.py $(ONLY)

survey: .venv/.core
	$(BIN)/python scripts/survey_imports.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

EXTRAS_deep := [deep]
EXTRAS_dev := [dev,deep,cluster]
EXTRAS_bench := [bench,deep]
.venv/.core .venv/.deep .venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS_$*)'
	@touch $@
