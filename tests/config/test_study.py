import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import REPOSITORY
from weakjets import WeakjetsError
from weakjets.config.base import read_yaml
from weakjets.config.figures import FigureConfig
from weakjets.config.jobs import compute_mixture_counts
from weakjets.workflow.planning.loading import load_plan

DEFAULT = read_yaml(REPOSITORY / "config.yaml")


def plan_study(text):
    return load_plan(DEFAULT | yaml.safe_load(text))


def format_training(text):
    return f"trainings: [{{name: t, mixtures: artificial, {text}}}]"


def format_artificial(fractions):
    return (
        f"mixtures: [{{name: artificial, quark: z_quark, gluon: z_gluon, fractions: {fractions}}}]"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sead: 3", r"'sead' \(set to 3\); nearest: seed"),
        (format_training("epoch: 3"), r"trainings\[0\].*'epoch'.*nearest: epochs"),
        (format_training("sweep: {epoch: [3]}"), "'epoch'.*epochs"),
        (format_training("sweep: {epochs: [3, -1]}"), "epochs = -1"),
        (format_training("sweep: {epochs: [3, 3]}"), "epochs.*twice"),
        (format_training("method: cwola, loss: wce"), "loss = 'wce'"),
        (
            format_training("n_train: 1e6"),
            "needs 500000 train jets of sample z_quark, which has 3000",
        ),
        (format_training("n_train: 1e12"), "n_train = '1e12'.*100000000"),
        (format_training("n_train: 100.5"), "n_train = 100.5"),
        (format_training("repeats: 1_000_000"), "repeats = 1000000.*1000"),
        (
            format_training(f"repeats: 1000, sweep: {{epochs: {list(range(1, 30))}}}"),
            "limit is 20000",
        ),
        (format_artificial([1.2, 0.2]), r"fractions.*1\.2"),
        (format_artificial([0.5, 0.5]), r"fractions = \[0.5, 0.5\]"),
        ("simulation: {pt_min: 300}", "pt_min = 300 must be below pt_max = 275"),
        ("simulation: {pt_min: 7000, pt_max: 8000}", "pt_min = 7000 cannot be reached"),
        ("simulation: {pythia: ['Tune:ppp = 14']}", "Tune:ppp = 14"),
        ("simulation: {pythia: ['PDF:pSet = nowhere.dat']}", "nowhere.dat"),
        ("test: [z_quack]", "'z_quack' is not defined; nearest: z_quark"),
        ("figures: [{x: ntrain}]", "'ntrain'.*n_train"),
        ("samples: [{name: a, process: dijet, jets: {train: 1e12}}]", "jets.train = '1e12'"),
        ("figures: [{y: auc}]", "a scan needs `x`"),
        ("figures: [{kind: roc, log_x: true}]", "log_x is for scans"),
        ("figures: [{x: f1, published: {file: none.csv, credit: A}}]", "cannot read none.csv"),
        ("override: {repeat: 2}", "with the override.*'repeat'.*nearest: repeats"),
        ("override: {sweep: {epochs: [1]}}", "no training sweeps 'epochs'"),
        (format_training("initial_tagger: nowhere"), "neither an earlier training nor a directory"),
        ("scores: {name: s, files: config.yaml}", "either `training` or `tagger`"),
        ("scale: 10", "scale = 10"),
        (format_training("model: histogram, method: llp"), "histogram goes with unmixing"),
        (format_training("model: histogram, epochs: 3"), "epochs = 3 does not apply"),
        ("samples: [{name: a, process: dijet, distort: {widht: 0.9}}]", "nearest: width"),
        ("samples: [{name: a, toy: {label: {quark: [0, 1], gluon: [1, 1]}}}]", "'label'"),
        ("samples: [{name: a, toy: {x: {quark: [0, 0], gluon: [1, 1]}}}]", r"quark\[1\] = 0"),
        ("samples: [{name: a, files: nowhere/*.root}]", "matches no file"),
        *(
            (f"name: {name!r}", "name = ")
            for name in ("a b", "$(id)", "../up", "<script>", 'a"b', "_samples")
        ),
    ],
)
def test_errors_name_the_key_and_the_value(text, message):
    with pytest.raises(WeakjetsError, match=message):
        plan_study(text)


def test_spellings_mean_what_the_user_meant():
    typed = plan_study(
        format_training(
            "method: CWoLa, model: Paper-CNN, n_train: 1e3, n_validation: '1_000', "
            "learning_rate: 1e-3"
        )
    )
    clean = plan_study(
        format_training(
            "method: cwola, model: paper_cnn, n_train: 1000, n_validation: 1000, learning_rate: "
            "0.001"
        )
    )
    assert typed.jobs.keys() == clean.jobs.keys()


NESTED_ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2\n", "'seed' is set twice"),
        ("name: 2024-13-45", "month must be in"),
        ("a: &a [*a]", "inside its own anchor"),
        ("a: " + "[" * 5000 + "]" * 5000, "limit of 50 levels"),
        (NESTED_ALIASES, "limit of 500,000 values"),
    ],
    ids=["twice", "date", "recursive", "deep", "aliases"],
)
def test_malformed_yaml_is_refused(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(WeakjetsError, match=message):
        read_yaml(tmp_path / "a.yaml")


def test_a_study_of_data_alone_needs_no_test_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(DEFAULT))
    (tmp_path / "data.root").write_bytes(bytes(100_000))
    cuts = [{"sample": "data", "cut": f"eta {sign} 0"} for sign in "<>"]
    study = {
        "name": "data",
        "samples": [{"name": "data", "files": "data.root"}],
        "mixtures": [{"name": "regions", "samples": cuts}],
        "trainings": [{"name": "t", "mixtures": "regions"}],
    }
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    assert load_plan(DEFAULT | study, ["study.yaml"]).study.test == ()
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study | {"test": DEFAULT["test"]}))
    with pytest.raises(WeakjetsError, match="test = 'z_quark' is not defined"):
        load_plan(DEFAULT | study, ["study.yaml"])


def test_a_new_pythia_version_never_reuses_events(monkeypatch):
    before = plan_study("{}").list_outputs("generate")
    monkeypatch.setattr("weakjets.config.simulation.PYTHIA_VERSION", "9.0")
    assert not set(before) & set(plan_study("{}").list_outputs("generate"))


def test_other_settings_calibrate_once_per_sample():
    changed = plan_study("simulation: {radius: 0.8}")
    first = [path for path in changed.list_outputs("generate") if not changed.jobs[path].inputs]
    assert len(first) == 4 and all(changed.jobs[path].settings.jets == 2000 for path in first)


@pytest.mark.parametrize(
    "study", sorted((REPOSITORY / "workflow/studies").glob("*.yaml")), ids=lambda p: p.stem
)
def test_every_study_is_valid(study):
    planned = load_plan(DEFAULT | read_yaml(study))
    names = {training["name"] for training in read_yaml(study)["trainings"]}
    assert planned.study.name == study.stem
    assert {row["training"] for row in planned.rows} == names


def test_scale_and_override_shrink_a_study():
    given = {"name": "t", "mixtures": "artificial", "repeats": 10, "n_validation": 1000}
    given["sweep"] = {"n_train": [2000, 4000], "method": ["cwola", "llp"], "epochs": [1, 2]}
    override = {"repeats": 2, "epochs": 7, "sweep": {"method": ["llp"]}}
    planned = load_plan(DEFAULT | {"trainings": [given], "scale": 0.5, "override": override})
    assert [
        (point.n_train, point.n_validation, point.method, point.epochs, point.repeats)
        for point, _ in planned.study.expand_trainings()
    ] == [(1000, 500, "llp", 7, 2), (2000, 500, "llp", 7, 2)]
    assert planned.samples["z_quark"].count_jets("test") == 1000


def test_pseudo_data_are_refused_by_models_that_would_not_see_the_distortion():
    samples = [sample | {"distort": {"n": 0.9}} for sample in DEFAULT["samples"]]
    with pytest.raises(WeakjetsError, match="reads constituents, but sample z_quark"):
        load_plan(DEFAULT | {"samples": samples})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"f1,auc\n0.2,0.85\n", None),
        (b"\xef\xbb\xbff1, auc\r\n0.20 , 0.85\r\n,\r\n\r\n", None),
        (b"f1;auc\n0,2;0,85\n", "comma-separated columns f1, auc"),
        (b"f1,auc\n0,2,0,85\n", "more values than columns"),
        (b"f1,auc\n0.2,n/a\n", "a number for auc"),
        (b"", "comma-separated columns"),
        ("f1,auc\n0.2,0.85\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_published_values_as_spreadsheets_save_them(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    figure = FigureConfig(
        x="f1", group=(), published={"file": str(tmp_path / "a.csv"), "credit": "A"}
    )
    if message is None:
        assert figure.read_published_rows() == [{"f1": 0.2, "auc": 0.85}]
    else:
        with pytest.raises(WeakjetsError, match=message):
            figure.read_published_rows()


@given(
    st.integers(20, 10**6),
    st.lists(st.tuples(st.floats(0.1, 10), st.floats(0, 1)), min_size=2, max_size=9),
)
def test_mixture_counts_are_exact(jets, mixtures):
    sizes, fractions = zip(*mixtures, strict=True)
    counts = np.array(compute_mixture_counts(jets, sizes, fractions))
    assert counts.sum() == jets
    assert np.abs(counts[:, 0] - counts.sum(axis=1) * fractions).max() <= 0.5
