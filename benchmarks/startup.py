"""How long users wait before anything happens."""

import tempfile
from pathlib import Path

from benchmarks.timing import print_row, run_python, run_weakjets

# 1,000 shards of three jobs each, and 1,000 trainings of three.
STUDY = """
name: large
samples:
  - {name: z_quark, process: z_quark, jets: {train: 450_000, validation: 25_000, test: 25_000}}
  - {name: z_gluon, process: z_gluon, jets: {train: 450_000, validation: 25_000, test: 25_000}}
mixtures: [{name: m, quark: z_quark, gluon: z_gluon, fractions: [0.8, 0.2]}]
trainings:
  - name: scan
    model: paper_cnn
    mixtures: m
    repeats: 10
    sweep:
      method: [cwola, llp]
      fractions: [[1, 0], [0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]]
      n_train: [9e4, 18e4, 27e4, 36e4, 45e4, 54e4, 63e4, 72e4, 81e4, 9e5]
"""


def main():
    print_row(
        "`import weakjets`",
        f"{min(run_python('-c', 'import weakjets').wall for _ in range(3)):.2f} s",
    )
    print_row("`weakjets --help`", f"{min(run_weakjets('--help').wall for _ in range(3)):.2f} s")
    with tempfile.TemporaryDirectory() as directory:
        run_weakjets("init", directory)
        Path(directory, "large.yaml").write_text(STUDY)
        usage = run_python(
            "-m", "snakemake", "-n", "--cores", 2, "--configfile", "large.yaml", cwd=directory
        )
    print_row("Dry run of a study with 6,000 jobs", f"{usage.wall:.1f} s")
