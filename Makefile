# make          installs into .venv, runs the starter study and prints its metrics
# make test     runs all the tests    make test-quick    leaves out those marked `slow`
# make lint     runs ruff and mypy    make bench         times every feature

PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
export GENSIM_VENV ?= .venv-gensim
export PATH := $(abspath $(VENV))/bin:$(PATH)
PIP_INSTALL = -m pip install --quiet --no-compile --disable-pip-version-check

.PHONY: all install install-gensim test test-quick lint bench

all: install
	$(VENV)/bin/dvc repro
	@for group in metrics/*/; do echo; $(VENV)/bin/dvc metrics show --recursive $$group; done

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python $(PIP_INSTALL) --constraint constraints.txt --editable ".[dev]"
	touch $@

# gensim is a reference for some tests and benchmarks. It has no wheel after Python 3.13.
install-gensim: export PYENV_VERSION = 3.13
install-gensim:
	@if test -d $(GENSIM_VENV) || python3.13 -m venv $(GENSIM_VENV) 2>/dev/null; \
	then $(GENSIM_VENV)/bin/python $(PIP_INSTALL) --only-binary :all: gensim==4.4.0; \
	else echo "Python 3.13 is not installed, so comparisons with gensim are skipped."; fi

test-quick: SELECTION = -m "not slow"
test test-quick: install install-gensim
	$(VENV)/bin/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(SELECTION)

lint: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

bench: install install-gensim
	$(VENV)/bin/python -m benchmarks $(ARGS)
