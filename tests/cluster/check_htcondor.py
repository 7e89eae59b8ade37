"""Needs an HTCondor pool: .ci/with-htcondor pytest -n 0 tests/cluster/check_htcondor.py"""

import json
import os
import subprocess
import time

import pandas as pd

from tests.workflow.studies import create_study_directory, run_snakemake

STUDY = {
    "name": "toy",
    "shard_size": 2000,
    "samples": [
        {
            "name": "toy",
            "jets": {"train": 2000, "validation": 2000, "test": 2000},
            "toy": {"x": {"quark": [0, 1], "gluon": [2, 1]}},
        }
    ],
    "mixtures": [{"name": "mixed", "quark": "toy", "gluon": "toy", "fractions": [0.8, 0.2]}],
    "test": "toy",
    "trainings": [
        {
            "name": "histogram",
            "model": "histogram",
            "features": ["x"],
            "mixtures": "mixed",
            "equalise_pt": False,
        }
    ],
    "figures": [],
}

# Makes one job use 1,100 MB more, which is between its first request and its second. It waits to be
# measured only where it exceeds the request.
SITECUSTOMIZE = """
import os, re, sys, time

if re.search(r"weakjets stage toy .*/train-", " ".join(sys.orig_argv)):
    allocation = b"x" * 1100 * 2**20
    with open(os.environ["_CONDOR_JOB_AD"]) as job_ad:
        if int(re.search(r"^RequestMemory = (\\d+)", job_ad.read(), re.M)[1]) < 1100:
            time.sleep(120)
"""


def query_jobs(program):
    """Return the ClassAd of each job that `program` lists, in the order of submission."""
    jobs = json.loads(subprocess.check_output([program, "-json"], text=True) or "[]")
    return sorted(jobs, key=lambda job: job["ClusterId"])


def wait_until_queue_is_empty(timeout=30):
    deadline = time.monotonic() + timeout
    while jobs := query_jobs("condor_q"):
        assert time.monotonic() < deadline, [job["JobBatchName"] for job in jobs]
        time.sleep(1)


def read_results(directory):
    """Return the index lists' bytes, and the summary without its timings."""
    results = directory / "results/toy"
    index_lists = {path.name: path.read_bytes() for path in results.glob("mixtures/*.npz")}
    summary = pd.read_csv(results / "summary.csv")
    assert index_lists and summary["auc"].item() > 0.85
    return index_lists, summary.drop(columns=summary.filter(like="seconds")).to_csv()


def test_a_job_held_for_memory_is_retried_and_the_results_equal_a_local_run(tmp_path):
    local = create_study_directory(tmp_path / "local", STUDY)
    cluster = create_study_directory(tmp_path / "cluster", STUDY)
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    python_path = os.pathsep.join([str(tmp_path), *os.environ.get("PYTHONPATH", "").split()])

    # The allocation needs PYTHONPATH, so it shows that `getenv` survives --default-resources.
    log = run_snakemake(
        cluster,
        *("--profile", "workflow/profiles/htcondor", "--seconds-between-status-checks", "1"),
        *("--default-resources", "classad_Project=jets", "htcondor_request_disk_mb=100"),
        env=os.environ | {"PYTHONPATH": python_path},
    )
    run_snakemake(local)

    assert read_results(cluster) == read_results(local)
    assert log.count("Trying to restart job") == 1
    events = (cluster / ".snakemake/htcondor/snakemake-rules.log").read_text()
    assert events.count("Job was held") == 1 and "memory usage exceeded request_memory" in events
    wait_until_queue_is_empty()
    jobs = query_jobs("condor_history")
    assert {(job["Project"], job["RequestDisk"]) for job in jobs} == {("jets", 100 * 1024)}
    [held] = [job for job in jobs if "RemoveReason" in job]
    [retried] = [job for job in jobs if job["JobBatchName"] == held["JobBatchName"]][1:]
    assert (held["RequestMemory"], held["MaxRuntime"]) == (900, 600)
    assert (retried["RequestMemory"], retried["MaxRuntime"]) == (1800, 1200)
    assert retried["ExitCode"] == 0
