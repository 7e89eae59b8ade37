import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weakjets.config.models import Schedule
from weakjets.training.batches import plan_epoch
from weakjets.training.splits import WeightedSplit

pytestmark = pytest.mark.xdist_group("learning")


@given(
    st.lists(st.integers(5, 90), min_size=2, max_size=4),
    st.sampled_from([None, 7, 100]),
    st.booleans(),
    st.booleans(),
)
def test_an_epoch_sees_every_jet_and_llp_batches_hold_one_mixture(
    jet_counts, batch_size, is_per_mixture, is_mapped
):
    mixture_indices = np.repeat(np.arange(len(jet_counts)), jet_counts)
    total = sum(jet_counts)
    split = WeightedSplit(np.arange(total), np.ones(total, "f4"), None, jet_counts, None)
    plan = plan_epoch(split, Schedule(3, batch_size, 0.1), is_per_mixture, is_mapped, 0, 0)
    assert set(plan.indices[plan.weights > 0]) == set(range(total))
    np.testing.assert_allclose(plan.weights.sum(axis=2), 1, rtol=1e-5)
    assert len(plan.learning_rates) == len(plan)
    if is_per_mixture and batch_size:
        for index in range(len(jet_counts)):
            assert set(mixture_indices[plan.indices[:, index]].ravel()) == {index}
