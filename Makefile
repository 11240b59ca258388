PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/.installed
SCRIPTS := .ci/run hack/check-wheels hack/cluster hack/demo hack/demo-ddp hack/install hack/test hack/tool hack/lab/control-plane hack/lab/node
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
PIN_EXAMPLE = printf '%s\n' $(2) | $(COMPILE) $(if $(UPGRADE),--upgrade) - -o examples/$(1)/requirements.txt
NOT_IN_THE_IMAGE := cloudpickle fsspec narwhals pandas plotly psutil

.PHONY: help demo demo-ddp test test-fast soak bench lint generate install release pins down clean venv
.NOTPARALLEL:

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile

demo: install ## Tune a real model on a local cluster, through an eviction and a killed operator
	@hack/demo

demo-ddp: install ## Tune with PyTorch DDP on two nodes, through an eviction and a power cut
	@hack/demo-ddp

test: $(VENV) ## Run every check, with the end-to-end tests on a local cluster
	@hack/test

test-fast: $(VENV) ## Run the quick tests, which need no cluster
	$(BIN)/pytest --numprocesses 2 --ignore tests/e2e --ignore tests/chart \
	  --ignore tests/differential/test_searches.py -m 'not slow'

soak: $(VENV) install ## Run the long tests, every differential case and 2,000 fault schedules, in about an hour
	$(BIN)/pytest tests/differential
	$(BIN)/pytest tests/e2e -m soak
	$(BIN)/pytest --numprocesses 2 --dist worksteal --soak tests/proof/test_*write*.py
	$(BIN)/python -m tests.proof.schedules --runs 2000
	$(BIN)/python -m tests.logs.fuzz --runs 5000

bench: install ## Measure speed and scale on a local cluster, in about 90 minutes
	$(BIN)/python -m benchmarks.cluster $(ONLY)

lint: $(VENV) ## Check style, types, imports, generated files, scripts and the chart
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python hack/generate.py --check
	hack/tool actionlint
	hack/tool shellcheck --external-sources --check-sourced --source-path hack $(SCRIPTS)
	hack/tool helm lint --quiet --strict --kube-version 1.31.0 charts/sweeplet

generate: $(VENV) ## Regenerate the CRDs, the API reference and the chart's version
	$(BIN)/python hack/generate.py

install: ## Start a local cluster (KUBERNETES_VERSION=1.34) and install this checkout on it
	@hack/cluster up
	@hack/install

release: $(VENV) ## Build the wheel, the chart, install.yaml and checksums in dist/ (IMAGE=REGISTRY/sweeplet)
	@rm -rf dist
	@$(BIN)/python hack/release.py $(if $(IMAGE),--image='$(IMAGE)') $(if $(TAG),--tag='$(TAG)')

pins: $(VENV) ## Pin the dependencies after a change to pyproject.toml (UPGRADE=1: to the newest)
	echo uv | $(COMPILE) $(if $(UPGRADE),--upgrade) pyproject.toml - --group dev --all-extras \
	  -c requirements/constraints.txt -o requirements/dev.txt
	hack/check-wheels requirements/dev.txt
	$(COMPILE) pyproject.toml -c requirements/dev.txt --upgrade -o requirements/operator.txt \
	  $(addprefix --no-emit-package ,$(NOT_IN_THE_IMAGE))
	$(call PIN_EXAMPLE,checkpoints,numpy)
	$(call PIN_EXAMPLE,digits,scikit-learn)
	$(call PIN_EXAMPLE,hydra,hydra-core numpy)
	$(call PIN_EXAMPLE,xgboost,xgboost-cpu)

down: ## Remove the local cluster
	@hack/cluster down

clean: ## Remove the local cluster, the downloaded tools and the virtual environment
	@hack/cluster purge
	rm -rf dist .venv .hypothesis .import_linter_cache .mypy_cache .ruff_cache

venv: $(VENV) ## Make .venv, with the pinned dependencies

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Sweeplet needs Python 3.11 or later. Name one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements/dev.txt uv

$(VENV): requirements/dev.txt pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements/dev.txt --editable . \
	  $(if $(PYTHONDONTWRITEBYTECODE),--compile-bytecode)
	@touch $@
