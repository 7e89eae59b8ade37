"""Needs a Slurm: .ci/with-slurm pytest -n 0 tests/cluster/check_slurm.py"""

import subprocess
import time

from tests.helpers import REPOSITORY
from tests.workflow.studies import (
    STUDY,
    build_command,
    create_study_directory,
    read_outcome,
    run_snakemake,
)
from weakjets.io.trees import read_tree

SCORED_FILE = REPOSITORY / "tests/stored/format-1/jets.root"
SCORING_STUDY = STUDY | {"scores": {"name": "stored", "training": "t", "files": str(SCORED_FILE)}}
OPTIONS = (
    "--profile workflow/profiles/slurm --cores 4 --slurm-status-command squeue --slurm-no-account "
    "--slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2"
)


def query_jobs(states, output_format):
    command = ["squeue", "--noheader", f"--states={states}", f"--format={output_format}"]
    return subprocess.check_output(command, text=True).splitlines()


def read_scores(directory):
    return read_tree(directory / "results/small/scores/stored/jets.root", "scores").score.to_list()


def test_a_killed_job_is_retried_and_the_results_equal_a_local_run(tmp_path):
    local = create_study_directory(tmp_path / "local", SCORING_STUDY)
    cluster = create_study_directory(tmp_path / "cluster", SCORING_STUDY)
    log_path = tmp_path / "log"
    with log_path.open("w") as log:
        process = subprocess.Popen(
            build_command(*OPTIONS.split()), cwd=cluster, stdout=log, stderr=log
        )
    try:
        running_ids = []
        while not running_ids or not any(cluster.glob("results/*/*/logs/generate-*.log")):
            assert process.poll() is None, log_path.read_text()
            time.sleep(0.2)
            running_ids = query_jobs("R", "%i")
        subprocess.run(["scancel", "--full", "--signal=KILL", running_ids[-1]], check=True)
        run_snakemake(local)
        assert process.wait(timeout=500) == 0, log_path.read_text()[-4000:]
    finally:
        process.kill()

    assert "Trying to restart job" in log_path.read_text()
    assert read_outcome(cluster) == read_outcome(local)
    assert read_scores(cluster) == read_scores(local)
    generation_requests = {
        tuple(line.split()[-2:])
        for line in query_jobs("all", "%k %m %l")
        if "generate_shard" in line
    }
    assert generation_requests == {("1050M", "10:00"), ("2100M", "21:00")}
