"""The paths and jobs of simulated samples, and the check of their programs."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from weakjets.cli import app
from weakjets.config.simulation import SimulationConfig
from weakjets.config.study import StudyConfig
from weakjets.errors import WeakjetsError
from weakjets.workflow.planning.programs import check_job_programs
from weakjets.workflow.planning.samples import SamplePlan


def plan_jobs(study_settings=None, **sample_settings):
    sample = {"name": "a", "process": "dijet", "jets": {"train": 1}} | sample_settings
    study = StudyConfig.parse(
        {"name": "a", "shard_size": 5000, "samples": [sample]} | (study_settings or {})
    )
    jobs = {}
    SamplePlan(study.samples[0], study, jobs)
    return jobs


def plan_paths(**sample_settings):
    return {job.stage: path for path, job in plan_jobs(**sample_settings).items()}


@pytest.mark.parametrize(
    ("process", "key"),
    [
        ("z_quark", "7dbc886481e7"),
        ("z_gluon", "16c6cf5262e3"),
        ("z_jet", "63b473bb8939"),
        ("dijet", "9f366bffa893"),
    ],
)
def test_samples_at_the_paper_settings_keep_their_released_paths(process, key):
    expected = f"results/_samples/{process}-{key}/events/train-00000.root"
    assert plan_paths(process=process)["generate"] == expected


def test_each_setting_changes_only_the_files_that_depend_on_it():
    detector = {"detector": "cms", "generated_pt_min": 150}
    reference = plan_paths(simulation=detector)
    assert list(reference) == ["generate", "detector", "cluster"]
    for changes, expected in [
        ({"generator": "herwig"}, {"generate", "detector", "cluster"}),
        ({"seed": 1}, {"generate", "detector", "cluster"}),
        ({"simulation": detector | {"leading": 2}}, {"generate", "detector", "cluster"}),
        ({"simulation": detector | {"pileup": 20}}, {"detector", "cluster"}),
        ({"label": "cone"}, {"cluster"}),
        ({"simulation": detector | {"detector": "CMS"}}, set()),
    ]:
        paths = plan_paths(**{"simulation": detector} | changes)
        assert {stage for stage in paths if paths[stage] != reference[stage]} == expected


def test_a_herwig_sample_ignores_the_studys_pythia_lines_and_has_no_calibration():
    study_settings = {"simulation": {"pythia": ["PartonLevel:MPI = off"]}}
    jobs = plan_jobs(study_settings, generator="herwig", jets={"test": 1})
    assert list(jobs) == list(plan_jobs(generator="herwig", jets={"test": 1}))
    assert [Path(path).name for path in jobs] == ["test-00000.root"] * 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pileup": 20}, "pileup = 20 needs a detector"),
        ({"generator": "herwig", "pythia": "Tune:pp = 5"}, "does not apply to generator = herwig"),
        ({"detector": "cms", "generated_pt_min": 260}, "generated_pt_min = 260 .* must enclose"),
        ({"detector": "cms", "pileup": 1e4}, "pileup = 10000"),
    ],
)
def test_contradictory_settings_are_refused(settings, message):
    with pytest.raises(WeakjetsError, match=message):
        SimulationConfig.parse(settings)


@pytest.mark.parametrize(
    ("settings", "package"), [({"generator": "herwig"}, "herwig"), ({"detector": "cms"}, "delphes")]
)
def test_a_missing_program_is_reported_before_any_job(tmp_path, monkeypatch, settings, package):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    check_job_programs(plan_jobs())
    jobs = plan_jobs(simulation=settings)
    with pytest.raises(WeakjetsError, match=f"--sdm conda.*conda-forge {package}"):
        check_job_programs(jobs)

    options = [f"--{key}={value}" for key, value in settings.items()]
    result = CliRunner().invoke(
        app, ["generate", "--process=dijet", "--jets=1", "-oa.root", *options]
    )
    assert f"conda-forge {package}" in str(result.exception)

    for path in map(Path, jobs):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    check_job_programs(jobs)
