import numpy as np
import pytest
from scipy.special import expit

from weakjets.models.backend import compute_gradient, keras, ops
from weakjets.training.losses import build_loss
from weakjets.training.state import TrainingState, apply_adam

pytestmark = pytest.mark.xdist_group("learning")
LOGITS = np.random.default_rng(0).normal(0, 2, 50).astype("f4")


def compute_loss(method, logits, fraction, pooled=0.5, weights=None, is_bounded=False):
    """Return the value and the gradient of the loss of one batch."""
    llp_loss = method if method in ("wce", "wmse") else None
    loss = build_loss("llp" if llp_loss else method, llp_loss, has_negative_weights=is_bounded)
    weights = np.full(len(logits), 1 / len(logits), "f4") if weights is None else weights
    targets = loss.compute_targets(*np.broadcast_arrays(fraction, pooled, logits)[:2]).astype("f4")

    def compute_means(z):
        means = ops.matmul(weights[None], loss.compute_terms(z, ops.convert_to_tensor(targets)))[0]
        return means[0], means

    gradient, means = compute_gradient(compute_means, ops.convert_to_tensor(logits))
    value, derivative = loss.combine_means(means)
    assert loss.combine_means(np.asarray(means), np)[0] == pytest.approx(float(value), rel=1e-5)
    return float(value), np.asarray(derivative * gradient)


def evaluate_equation(method, logits, f, pi):
    h = expit(logits)
    return {
        "wmse": (f - h.mean()) ** 2,
        "wce": -f * np.log(h.mean()) - (1 - f) * np.log(1 - h.mean()),
        "cwola": -np.log(h if f > pi else 1 - h).mean(),
        "likelihood": -np.log((f * h + (1 - f) * (1 - h)) / (pi * h + (1 - pi) * (1 - h))).mean(),
    }[method]


@pytest.mark.parametrize("method", ["wmse", "wce", "cwola", "likelihood"])
@pytest.mark.parametrize("fraction", [0.0, 0.2, 0.88, 1.0])
def test_losses_and_gradients_follow_the_equations(method, fraction):
    value, gradient = compute_loss(method, LOGITS, fraction, 0.4)
    z = LOGITS.astype(float)
    assert value == pytest.approx(evaluate_equation(method, z, fraction, 0.4), abs=1e-5)
    numeric = [
        evaluate_equation(method, z + d, fraction, 0.4)
        - evaluate_equation(method, z - d, fraction, 0.4)
        for d in 1e-5 * np.eye(50)
    ]
    np.testing.assert_allclose(gradient, np.array(numeric) / 2e-5, atol=1e-6)


@pytest.mark.parametrize("method", ["wmse", "wce", "cwola", "likelihood"])
@pytest.mark.parametrize("logit", [-1e4, -40, 40, 1e4])
def test_saturated_outputs_stay_finite(method, logit):
    value, gradient = compute_loss(method, np.full(8, logit, "f4"), 0.8)
    assert np.isfinite([value, *gradient]).all()
    if method == "wce" and abs(logit) == 40:
        assert np.sign(gradient.sum()) == np.sign(logit)


@pytest.mark.parametrize("method", ["cwola", "likelihood"])
def test_a_jet_of_negative_weight_cannot_lower_the_loss_without_limit(method):
    # Both jets are from a pure quark sample, and the one of negative weight scores as a gluon.
    arguments = method, np.array([25, -25], "f4"), 1.0, 0.5, np.array([2, -1], "f4")
    assert compute_loss(*arguments)[0] < -20
    assert compute_loss(*arguments, is_bounded=True)[0] > -10


def test_a_negative_mean_output_keeps_the_gradient_of_wce_moderate():
    arguments = "wce", np.array([-3, 3], "f4"), 0.8, 0.5, np.array([2, -1], "f4")
    assert np.abs(compute_loss(*arguments)[1]).max() > 1e20
    assert np.abs(compute_loss(*arguments, is_bounded=True)[1]).max() < 1e3


def test_adam_is_that_of_keras():
    variable, reference = keras.Variable(LOGITS), keras.optimizers.Adam(0.01)
    zeros = ops.zeros(50)
    state = TrainingState(ops.convert_to_tensor(LOGITS), [], zeros, zeros, ops.zeros(()))
    for gradient in np.random.default_rng(1).normal(size=(5, 50)).astype("f4"):
        reference.apply([ops.convert_to_tensor(gradient)], [variable])
        state = apply_adam(state, ops.convert_to_tensor(gradient), 0.01)
    np.testing.assert_allclose(state.weights, variable.numpy(), atol=1e-5)
