import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weakjets as wj
from weakjets.config.training import TrainingConfig
from weakjets.encoding.encoded_jets import EncodedJets
from weakjets.encoding.encoders import ParticleEncoder
from weakjets.models.onnx_conversion import convert_to_onnx
from weakjets.models.onnx_session import OnnxSession
from weakjets.models.particle_features import compute_all_particle_features

pytestmark = pytest.mark.xdist_group("learning")
SEEDS, COUNTS = st.integers(0, 2**32 - 1), st.integers(1, 70)


@pytest.fixture(scope="module")
def compute_features():
    """Return a function from one jet's particles × channels to its features, by name."""
    encoder = ParticleEncoder(has_types=True, tracks_only=False)
    graph = convert_to_onnx(lambda x: compute_all_particle_features(x)["points"], (None, 5))
    session = OnnxSession(graph, encoder)

    def compute(particles):
        jets = EncodedJets(particles.astype("f4"), np.array([len(particles)]))
        values = session.compute_point_outputs(jets, "f4").values
        return dict(zip(wj.PARTICLE_FEATURES, values.T, strict=True))

    return compute


def draw_particles(seed, count):
    rng = np.random.default_rng(seed)
    pt, position = rng.exponential(size=count) ** 3 + 0.01, rng.normal(0, 0.1, (2, count))
    return np.stack([pt, *position, rng.integers(-1, 2, count), rng.integers(0, 5, count)], axis=1)


@given(SEEDS, COUNTS)
def test_the_sums_follow_the_manual(compute_features, seed, count):
    particles = draw_particles(seed, count)
    features, z = compute_features(particles), particles[:, 0] / particles[:, 0].sum()
    distance2 = np.square(particles[:, None, 1:3] - particles[:, 1:3]).sum(axis=2)
    for name, radius in {"local": 0.8 * features["core_radius"], "narrow": 0.025}.items():
        kernel = 1 / (1 + distance2 / radius**2) ** 2
        for quantity, weights in {"count": np.ones(count), "z": z, "sqrt_z": z**0.5}.items():
            expected = np.log(weights @ kernel + 1e-4)
            np.testing.assert_allclose(features[f"log_{name}_{quantity}"], expected, atol=1e-3)


@given(SEEDS, COUNTS)
def test_features_ignore_order_direction_and_unit(compute_features, seed, count):
    particles = draw_particles(seed, count)
    moved = (particles * [1000, 1, 1, 1, 1] + [0, 1.5, np.pi, 0, 0])[::-1]
    moved[:, 2] = (moved[:, 2] + np.pi) % (2 * np.pi) - np.pi
    actual = compute_features(moved)
    for name, expected in compute_features(particles).items():
        np.testing.assert_allclose(actual[name][::-1], expected, atol=2e-3, err_msg=name)


def test_the_core_does_not_recoil_against_a_wide_emission(compute_features):
    features = compute_features(np.array([[80, 0, 0, 1, 0], [20, 0.3, 0, 0, 2]]))
    assert features["radius"] == pytest.approx([0.06, 0.24], abs=1e-3)
    assert features["dy"] == pytest.approx([0, 0.3], abs=1e-3)


def test_a_distant_particle_gives_finite_features(compute_features):
    particles = draw_particles(0, 20)
    particles[3, :2] = 0.01, 1e4
    assert np.isfinite(list(compute_features(particles).values())).all()


def test_weaker_mixtures_get_fewer_epochs():
    schedules = [TrainingConfig().build_schedule(85_000, (1 - 2 * f) ** 2) for f in (0.2, 0.4)]
    assert [schedule.epochs for schedule in schedules] == [8, 5]
