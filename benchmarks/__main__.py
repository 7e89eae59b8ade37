"""python -m benchmarks [NAME ...]: each row beside its baseline, in turn on this machine."""

import subprocess
import sys

SPEED = ["generation", "training", "arrays", "reading", "scoring", "scale_factors"]
SPEED += ["startup", "scale"]
ON_REQUEST = ["gpu", "taggers", "race", "ingredients", "transfer", "closure"]
ON_REQUEST += ["sweeps", "interfaces"]

names = sys.argv[1:] or SPEED
if not set(names) <= {*SPEED, *ON_REQUEST}:
    sys.exit(f"choose from: {' '.join(SPEED + ON_REQUEST)}")
print("| Work | weakjets | Baseline | Unit | Ratio |", flush=True)
for name in names:
    # A process each, so that none inherits another's compiled code or memory.
    subprocess.run(
        [sys.executable, "-c", f"from benchmarks.{name} import main; main()"], check=True
    )
