"""python -m benchmarks.scale_factors [speed] [coverage] [blind]

`blind` compares the results of workflow/studies/pseudo_data.yaml with the pseudo-data's labels.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import ndtr, ndtri

import weakjets as wj
from benchmarks import timing
from weakjets.config.base import read_yaml
from weakjets.config.study import StudyConfig
from weakjets.workflow.planning.plan import Plan

PSEUDO_DATA_STUDY = "workflow/studies/pseudo_data.yaml"
TOY_CUT = 0.5
TOY_FACTORS = {"quark": 0.9, "gluon": 1.6}


def make_toy_regions(fractions, event_count, rng, *, factors=(1, 1), negative_fraction=0.0):
    """Return a dict of columns per region. Each event has one jet in every region.

    The score is a Gaussian about +0.8 for quark jets and -0.8 for gluon jets, shifted by -0.15 to
    +0.15 from region to region. The scores of one event have a correlation of 0.5. `factors`
    multiply the quark and gluon probabilities to pass TOY_CUT.
    """
    common = rng.normal(size=event_count)
    pt = rng.uniform(200, 700, event_count)
    weight = np.ones(event_count)
    if negative_fraction:
        is_negative = rng.random(event_count) < negative_fraction
        weight = np.where(is_negative, -1, 1) * rng.lognormal(0, 0.4, event_count)
    regions = []
    for fraction, shift in zip(fractions, np.linspace(-0.15, 0.15, len(fractions)), strict=True):
        is_quark = rng.random(event_count) < fraction
        mean = np.where(is_quark, 0.8, -0.8) + shift
        nominal = ndtr(mean - TOY_CUT)
        target = nominal * np.where(is_quark, *factors)
        uniform = ndtr((common + rng.normal(size=event_count)) / np.sqrt(2))
        upper_tail = np.where(
            uniform < target,
            uniform * nominal / target,
            1 - (1 - uniform) * (1 - nominal) / (1 - target),
        )
        regions.append(
            {
                "score": mean - ndtri(upper_tail),
                "label": is_quark.astype(np.int8),
                "pt": pt,
                "weight": weight,
                "event": np.arange(event_count),
            }
        )
    return regions


def measure_toy_tables(fractions, case_count, events_per_case, seed, negative_fraction=0.0):
    """Yield tables with `case_count` independent cases in all: each pT bin is one."""
    rng, bin_count = np.random.default_rng(seed), 50
    event_count = bin_count * events_per_case
    for _ in range(case_count // bin_count):
        yield wj.measure_scale_factors(
            "score",
            data=make_toy_regions(fractions, event_count, rng, factors=TOY_FACTORS.values()),
            simulation=make_toy_regions(
                fractions, event_count, rng, negative_fraction=negative_fraction
            ),
            pt_bins=np.linspace(200, 700, bin_count + 1),
            thresholds=[TOY_CUT],
            shape_bin_count=2,
            check_topics=False,
        ).table


def compute_pulls(table, flavour):
    """Return (measured - true) / error for one flavour."""
    rows = table[table["flavour"] == flavour]
    return ((rows["scale_factor"] - TOY_FACTORS[flavour]) / rows["error"]).to_numpy()


def print_coverage():
    warnings.simplefilter("ignore", wj.WeakjetsWarning)
    for name, fractions, negative_fraction in (
        ("2 regions", (0.8, 0.3), 0.0),
        ("2 close regions", (0.55, 0.35), 0.0),
        ("4 regions, 15% negative weights", (0.85, 0.3, 0.6, 0.45), 0.15),
    ):
        tables = list(measure_toy_tables(fractions, 1000, 2000, 1, negative_fraction))
        for flavour in TOY_FACTORS:
            pulls = np.concatenate([compute_pulls(table, flavour) for table in tables])
            timing.print_row(
                f"Coverage, {name}, {flavour}",
                f"{np.mean(np.abs(pulls) < 1):.1%} of {len(pulls)}; "
                f"pulls {np.nanmean(pulls):+.2f} ± {np.nanstd(pulls):.2f}",
            )


def write_speed_inputs(directory, jet_count):
    """Write two regions of data and of simulation, and return the command's arguments."""
    rng, arguments = np.random.default_rng(0), []
    for sample in ("data", "simulation"):
        for index, columns in enumerate(make_toy_regions((0.8, 0.3), jet_count // 4, rng)):
            columns = {
                name: columns[name].astype(np.float32) for name in ("score", "pt", "weight")
            } | {name: columns[name] for name in ("label", "event")}
            for variation in range(10) if sample == "simulation" else ():
                noise = 0.05 * rng.standard_normal(jet_count // 4, np.float32)
                columns[f"weight_{variation}"] = 1 + noise + np.float32(0.05) * columns["label"]
                columns[f"score_{variation}"] = columns["score"] + noise
            path = Path(directory, f"{sample}_{index}.parquet")
            pq.write_table(pa.table(columns), path, row_group_size=250_000, use_dictionary=False)
            arguments += [f"--{sample}", path]
    for variation in range(10):
        arguments += ["--variations", f"weight{variation}={{weights: weight_{variation}}}"]
        arguments += ["--variations", f"input{variation}={{columns: {{score: score_{variation}}}}}"]
    return arguments


def print_speed(jet_count=10_000_000):
    with tempfile.TemporaryDirectory() as directory:
        usage = timing.run_weakjets(
            *("scale-factors", "score", *write_speed_inputs(directory, jet_count)),
            *("--pt-bins", ",".join(map(str, range(200, 701, 50)))),
            *("--quark-efficiencies", "0.5,0.6,0.7,0.8", "-o", Path(directory, "output")),
        )
    timing.print_row(
        f"Scale factors: {jet_count:,} jets, 10 pT bins, 4 working points, 20 variations",
        f"{usage.wall:.0f} s, {usage.cpu:.0f} s of CPU, {usage.peak_gb:.2f} GB",
    )


def compare_with_labels(table, jets, scores):
    """Return `table` with the factors from the labels of the data's `jets`, and the pulls."""
    pt, weights, labels, pdg_ids = (
        np.asarray(jets[name]) for name in ("pt", "weight", "label", "parton_id")
    )
    is_flavour = {"quark": (labels == 1) & (np.abs(pdg_ids) <= 3), "gluon": labels == 0}
    true_factors = []
    for row in table.itertuples():
        mask = is_flavour[row.flavour] & (pt >= row.pt_min) & (pt < row.pt_max)
        passes = (scores[mask] >= row.threshold) == (row.passes == "above")
        true_factors.append(np.average(passes, weights=weights[mask]) / row.efficiency_simulation)
    pulls = (table["scale_factor"] - true_factors) / table["error"]
    return table.assign(true_scale_factor=true_factors, pull=pulls)


def print_blind_test(study_path=PSEUDO_DATA_STUDY):
    """Unblind each measurement of a finished study, and write the comparison beside it."""
    plan = Plan(StudyConfig.parse(read_yaml(study_path)))
    for directory in plan.list_outputs("scale_factors"):
        job = plan.jobs[directory].settings
        jets = wj.read_jets([path for name in job.measurement.data for path in job.files[name]])
        table = pd.read_csv(Path(directory, "table.csv"))
        comparison = compare_with_labels(table, jets, wj.load(job.tagger).score(jets))
        comparison.to_csv(f"{directory}_unblinded.csv", index=False, float_format="%.4g")
        columns = ["working_point", "flavour", "pt_min", "scale_factor", "error"]
        print(job.measurement.name)
        print(comparison[[*columns, "true_scale_factor", "pull"]].round(3).to_string(index=False))


def main():
    print_speed()


if __name__ == "__main__":
    PARTS = {"speed": print_speed, "coverage": print_coverage, "blind": print_blind_test}
    for part in sys.argv[1:] or ["speed", "coverage"]:
        PARTS[part]()
