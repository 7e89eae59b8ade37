import shutil

import pytest

from tests.workflow.studies import create_study_directory, run_snakemake


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    directory = create_study_directory(tmp_path_factory.mktemp("workflow") / "it's a $(study)")
    run_snakemake(directory)
    return directory


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")
