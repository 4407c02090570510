# make            installs the pinned versions into .venv, runs the study and prints its metrics
# make install    only installs

PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: all install

all: install
	$(VENV)/bin/dvc repro
	@for group in metrics/*/; do echo; $(VENV)/bin/dvc metrics show --recursive $$group; done

install:
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --no-compile --requirement requirements.txt

# Targets of your own go in a file whose name ends in .mk.
-include *.mk
