import subprocess
import sys
from pathlib import Path

import awkward as ak
import numpy as np
from typer.testing import CliRunner

from weakjets.io.trees import write_tree

REPOSITORY = Path(__file__).parent.parent
TOY_AUC = 0.8556  # Φ(1.5 / √2)


def run_weakjets(*arguments, cwd=None, check=True, **options):
    """Run the command in a process of its own, and assert that it succeeds or fails cleanly."""
    command = [sys.executable, "-m", "weakjets", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == check, done.stderr
    return done


def invoke_weakjets(*arguments):
    """Run the command in this process, and return its output. Errors are raised."""
    from weakjets.cli import app

    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def save_jets(path, jets):
    with write_tree(path, "jets") as tree:
        tree.extend(jets)
    return path


def save_parquet(path, jets):
    ak.to_parquet(ak.Array(jets), path, extensionarray=False)
    return path


def make_toy_jets(size, fraction, seed, **columns):
    """Return jets with one Gaussian feature `x`, whose log-likelihood ratio is 1.5 x."""
    rng = np.random.default_rng(seed)
    label = rng.random(size) < fraction
    x = rng.normal(np.where(label, 0.75, -0.75))
    event = np.arange(size) + seed * 10**7
    return ak.Array(
        {"x": x, "label": label.astype(np.int8), "event": event, "pt": rng.uniform(250, 275, size)}
        | columns
    )
