PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test lint bench

demo: .venv/installed
	@test -f demo/sitemap.yaml || $(BIN)/sitemap-pipeline init demo --demo > /dev/null
	@$(BIN)/sitemap-pipeline generate --site demo/sitemap.yaml
	@echo
	@echo "Next: $(BIN)/sitemap-pipeline dev --site demo/sitemap.yaml"
	@echo "      Dagster's UI is then at http://127.0.0.1:3000 and the sitemap at http://127.0.0.1:8000/sitemap.xml"

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv"
	@$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, with the development tools"
	@$(INSTALL) '.[dev]'
	@touch .venv/installed $@
