import pytest

from tests.workflow.studies import STUDY
from weakjets.config.study import StudyConfig
from weakjets.workflow.planning.plan import Plan


def test_requests_for_ten_million_jets_follow_the_split_and_the_use_of_temporary_files(tmp_path):
    samples = [{"name": name, "files": str(tmp_path / f"{name}.root")} for name in "ab"]
    for sample in samples:
        with open(sample["files"], "wb") as file:
            file.truncate(5_000_000 * 500)
    study = STUDY | {
        "samples": samples,
        "mixtures": [{"name": "m", "samples": ["a", "b"], "fractions": [0.8, 0.2]}],
        "test": [],
        "trainings": [{"name": "t", "mixtures": "m"}],
    }
    plan = Plan(StudyConfig.parse(study))
    jobs = {job.stage: job for job in plan.jobs.values()}
    assert list(plan.index_lists.jet_counts.values()) == pytest.approx([7e6, 1e6, 2e6])
    assert 2500 < jobs["train"].memory_mb < 4500 and 2000 < jobs["calibrate"].memory_mb < 4500
    assert jobs["train"].compute_disk_request(attempt=1) > 8e6 * 2300 / 1e6
