import pytest

from benchmarks.synthetic import make_synthetic_jets
from tests.training.helpers import build_mixture_set
from weakjets.config.training import TrainingConfig
from weakjets.io.run_directory import RUN_DIRECTORY_VARIABLE
from weakjets.samples.features import FeatureSet
from weakjets.training.encoded_mixtures import encode_mixtures

pytestmark = pytest.mark.xdist_group("learning")


def compute_digest(first_seed=0, **settings):
    mixtures = build_mixture_set([make_synthetic_jets(50, seed=first_seed + n) for n in (0, 1)])
    config = TrainingConfig.parse(settings)
    features = FeatureSet.resolve(config.feature_names, config.observables, mixtures.samples)
    return encode_mixtures(config, config.architecture, features, [mixtures]).compute_digest()


@pytest.mark.parametrize(
    ("changes", "is_shared"),
    [
        ({"learning_rate": 0.1, "method": "llp", "activation": "relu"}, True),
        ({"model": "particles_large"}, True),
        ({"first_seed": 1}, False),
        ({"tracks_only": True}, False),
        ({"particle_types": False}, False),
        ({"model": "image_net"}, False),
    ],
)
def test_trainings_of_a_run_share_only_equal_encodings(changes, is_shared, tmp_path, monkeypatch):
    expected = compute_digest(**changes)
    monkeypatch.setenv(RUN_DIRECTORY_VARIABLE, str(tmp_path))
    compute_digest()
    assert compute_digest(**changes) == expected
    assert len(list(tmp_path.glob("*.values"))) == (1 if is_shared else 2)
