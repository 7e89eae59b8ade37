#!/usr/bin/env bash
# Installs the same weakjets that runs the Snakefile, which sets these variables.
set -euo pipefail
python -m pip install --no-deps ${WEAKJETS_EDITABLE:+--editable} \
    "${WEAKJETS_SOURCE:?set it to the folder, wheel or git URL of weakjets}"
