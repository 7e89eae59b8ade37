import json
import os
import resource
import signal
import subprocess
import sys

import pytest

from tests.helpers import REPOSITORY, run_weakjets
from weakjets import WeakjetsError
from weakjets.io.atomic import (
    FILE_INDEX,
    check_output,
    write_atomically,
    write_directory_atomically,
)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(RuntimeError), write_atomically(tmp_path / "a") as draft:
        draft.write_text("new")
        raise RuntimeError
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "old")]


def test_a_full_disk_names_the_file_and_the_remedy(tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    # Under the limit, Python would truncate the bytecode files that it writes.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    events = REPOSITORY / "tests/stored/format-1/events.root"
    done = run_weakjets(
        "cluster",
        events,
        "-o",
        tmp_path / "jets.root",
        check=False,
        preexec_fn=limit_file_size,
        env=environment,
    )
    assert "jets.root" in done.stderr and "Free some space" in done.stderr
    assert not list(tmp_path.iterdir())


def test_inputs_are_never_overwritten(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "in.root")
    for output in (tmp_path / "in.root", tmp_path / "link", tmp_path):
        with pytest.raises(WeakjetsError, match="destroy the input"):
            check_output(output, True, [tmp_path / "in.root"])


def test_a_file_that_appears_during_the_run_is_kept(tmp_path):
    with (
        pytest.raises(WeakjetsError, match="exists"),
        write_atomically(tmp_path / "a", overwrite=False) as draft,
    ):
        draft.write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "theirs")]


def test_a_directory_that_appears_during_the_run_is_kept(tmp_path):
    with (
        pytest.raises(WeakjetsError, match="exists"),
        write_directory_atomically(tmp_path / "a", "test", overwrite=False) as draft,
    ):
        (draft / "file").write_text("ours")
        (tmp_path / "a").mkdir()
        (tmp_path / "a/file").write_text("theirs")
    assert [file.read_text() for file in tmp_path.glob("*/*")] == ["theirs"]


def test_a_directory_is_never_replaced_by_a_file(tmp_path):
    (tmp_path / "a").mkdir()
    with pytest.raises(WeakjetsError, match="is a directory"):
        check_output(tmp_path / "a", overwrite=True)
    with pytest.raises(WeakjetsError), write_atomically(tmp_path / "a") as draft:
        draft.write_text("ours")
    assert (tmp_path / "a").is_dir()


def test_the_working_directory_stays_the_same_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with write_directory_atomically(".", "test", overwrite=False) as draft:
        (draft / "file").write_text("ours")
    assert sorted(os.listdir()) == [FILE_INDEX, "file"]


def test_a_collision_with_a_users_file_restores_the_earlier_output(tmp_path):
    with write_directory_atomically(tmp_path, "test") as draft:
        (draft / "a").write_text("earlier")
    (tmp_path / "b").write_text("theirs")
    with (
        pytest.raises(WeakjetsError, match="b exists"),
        write_directory_atomically(tmp_path, "test") as draft,
    ):
        for name in "ab":
            (draft / name).write_text("later")
    assert [(tmp_path / name).read_text() for name in "ab"] == ["earlier", "theirs"]


def test_a_file_index_cannot_name_files_outside_its_directory(tmp_path):
    (tmp_path / "outside").write_text("theirs")
    with write_directory_atomically(tmp_path / "output", "test") as draft:
        (draft / "a").write_text("earlier")
    names = ["a", "../outside", str(tmp_path / "outside")]
    (tmp_path / "output" / FILE_INDEX).write_text(json.dumps({"kind": "test", "files": names}))
    with write_directory_atomically(tmp_path / "output", "test"):
        pass
    assert (tmp_path / "outside").exists() and not (tmp_path / "output/a").exists()


@pytest.mark.parametrize(
    ("code", "excluded"),
    [
        (
            "import weakjets, weakjets.cli, weakjets.workflow.planning.loading",
            ["numpy", "awkward", "keras"],
        ),
        ("import weakjets as w; w.read_jets, w.roc, w.jet_images, w.observables", ["keras"]),
        (
            "import weakjets.tagger.file_scoring",
            ["keras", "onnx", "scipy.stats", "scipy.sparse", "fastjet", "pandas", "matplotlib"],
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, excluded):
    check = f"{code}; import sys; print([name for name in {excluded} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"
