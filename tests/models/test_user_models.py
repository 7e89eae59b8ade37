import json
import pickle

import numpy as np
import pytest
from typer.testing import CliRunner

import weakjets as wj
from tests.helpers import REPOSITORY, save_jets
from tests.models.test_trained_network import build_onnx_inputs, export_to_session
from tests.training.helpers import FRACTIONS
from weakjets.cli import app
from weakjets.config.base import compute_digest
from weakjets.models.backend import BACKEND, keras, ops
from weakjets.workflow.planning.loading import load_plan, merge_config_files

pytestmark = pytest.mark.xdist_group("learning")
layers, SHAPE = keras.layers, (None, len(wj.PARTICLE_FEATURES))
SETTINGS = {"epochs": 2, "batch_size": 100}


@keras.saving.register_keras_serializable("tests")
class MaskedSum(layers.Layer):
    def call(self, values, weights):
        return ops.sum(values * weights[:, :, None], axis=1) / 30


def build_attention_model():
    features, mask = keras.Input(SHAPE), keras.Input((None,))
    hidden = layers.Dense(8, "relu")(features)
    hidden = hidden + layers.MultiHeadAttention(1, 4)(hidden, hidden)
    pooled = layers.Dropout(0.1)(MaskedSum()(layers.LayerNormalization()(hidden), mask))
    return keras.Model([features, mask], layers.Dense(1)(pooled))


def build_sequential_model(*middle, head=None):
    pooling = middle or [layers.GlobalAveragePooling1D()]
    first = [keras.Input(SHAPE), layers.Dense(8, "relu")]
    return keras.Sequential([*first, *pooling, head or layers.Dense(1)])


@pytest.fixture(scope="module")
def samples(mixtures):
    return [jets[:800] for jets in mixtures]


@pytest.fixture(scope="module")
def tagger(samples):
    return wj.fit(samples, FRACTIONS, model=build_attention_model(), learning_rate=0.02, **SETTINGS)


def test_a_users_model_learns_and_survives_saving(tagger, labelled, tmp_path):
    scores = tagger.score(labelled[:400])
    assert wj.roc(scores, labelled.label[:400]).auc > 0.75
    assert "check_closure" in tagger.info.guards
    tagger.save(tmp_path / "tagger", report=False)
    for copy in (wj.load(tmp_path / "tagger"), pickle.loads(pickle.dumps(tagger))):
        np.testing.assert_allclose(copy.score(labelled[100:130]), scores[100:130], atol=1e-5)


@pytest.mark.skipif(BACKEND != "tensorflow", reason="Keras exports to ONNX through TensorFlow")
def test_a_users_model_is_exported(tagger, labelled, tmp_path):
    jets = labelled[:50]
    inputs = {name: np.asarray(x, "f4") for name, x in build_onnx_inputs(tagger, jets).items()}
    [scores] = export_to_session(tagger, tmp_path).run(["score"], inputs)
    np.testing.assert_allclose(scores, tagger.score(jets), atol=1e-4)


def test_a_keras_file_gives_the_tagger_of_its_model(samples, tmp_path):
    model = build_sequential_model()
    model.save(tmp_path / "model.keras")
    paths = [str(save_jets(tmp_path / f"{k}.root", jets)) for k, jets in enumerate(samples)]
    weights = model.get_weights()
    expected = wj.fit(paths, FRACTIONS, model=model, method="llp", holdout=0, **SETTINGS)
    np.testing.assert_equal(model.get_weights(), weights)
    options = ["--method=llp", "--epochs=2", "--batch-size=100", "--holdout=0"]
    options += ["--fractions=0.85,0.15", f"--model={tmp_path}/model.keras"]
    result = CliRunner().invoke(app, ["fit", *paths, *options, "-o", str(tmp_path / "tagger")])
    assert result.exit_code == 0, result.output
    assert wj.load(tmp_path / "tagger").hash == expected.hash


def test_a_study_retrains_if_the_definition_in_its_keras_file_changes(tmp_path):
    path = tmp_path / "model.keras"
    training = {"name": "own", "mixtures": "natural", "model": str(path)}
    config = merge_config_files([REPOSITORY / "config.yaml"]) | {"trainings": [training]}
    outputs, first = [], build_sequential_model()
    for model in (first, first, build_attention_model()):
        model.save(path)
        outputs += load_plan(config).list_outputs("train")
    assert outputs[0] == outputs[1] != outputs[2]


@pytest.mark.parametrize(
    ("build_model", "message"),
    [
        (lambda: build_sequential_model(layers.GlobalMaxPooling1D()), "number of padded"),
        (lambda: build_sequential_model(head=layers.Dense(2)), "one logit per jet"),
        (lambda: build_sequential_model(head=layers.Dense(1, "sigmoid")), "ends in .* sigmoid"),
        (lambda: build_sequential_model(head=layers.Dense(1, trainable=False)), "stay random"),
        (lambda: build_sequential_model(layers.Lambda(lambda x: x[:, 0])), "Lambda is not among"),
        (lambda: keras.Sequential([keras.Input((4,)), layers.Dense(1)]), r"Input\(\(None, 27\)\)"),
        (
            lambda: build_sequential_model(head=layers.Dense(1, kernel_regularizer="l2")),
            "not apply",
        ),
        (lambda: "missing.keras", "cannot read the Keras model"),
    ],
)
def test_an_unusable_model_is_refused(samples, build_model, message):
    with pytest.raises(wj.WeakjetsError, match=message):
        wj.fit(samples, FRACTIONS, model=build_model())


@pytest.mark.parametrize(
    "entry",
    [
        {"module": "builtins", "class_name": "function", "config": "print"},
        {"module": "keras.utils", "class_name": "function", "config": "get_file"},
        {"module": "keras.layers", "class_name": "TFSMLayer", "config": {"filepath": "."}},
        {"class_name": "__lambda__", "config": {"value": ["", None, None]}},
    ],
)
def test_loading_refuses_a_definition_that_names_code(tagger, tmp_path, entry):
    tagger.save(tmp_path / "tagger", report=False)
    path = tmp_path / "tagger/tagger.json"
    manifest = json.loads(path.read_text())
    recipe = manifest["recipe"]
    recipe["keras_model"] = recipe["keras_model"].replace('"relu"', json.dumps(entry))
    keys = list(manifest)
    manifest["checksum"] = compute_digest(
        {key: manifest[key] for key in keys[keys.index("recipe") : keys.index("checksum")]}
    )
    path.write_text(json.dumps(manifest))
    with pytest.raises(wj.WeakjetsError, match="is not among the allowed"):
        wj.load(tmp_path / "tagger")
