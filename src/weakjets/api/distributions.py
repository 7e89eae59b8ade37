"""The quark and gluon distributions of an observable, from mixtures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from weakjets.config.distributions import PARTICLE_PREFIX
from weakjets.config.mixtures import FractionsConfig, GuardConfig
from weakjets.errors import WeakjetsError
from weakjets.evaluation.array_inputs import MixtureArrays, PerMixture
from weakjets.evaluation.closure.positivity import check_positivity
from weakjets.evaluation.distributions import (
    JetDistributions,
    PureDistributions,
    count_entries,
    describe_distributions,
    parse_bin_edges,
)
from weakjets.evaluation.observables import Observable, iterate_observable
from weakjets.evaluation.pt_dependence import find_bin_indices
from weakjets.evaluation.unmixing import Unmixing
from weakjets.io.readers.chunks import ReadRequest
from weakjets.jets.kinematics import Array
from weakjets.mixtures import validation
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.mixtures.reweighting import equalise_mixtures
from weakjets.samples.content import add_constituent_columns
from weakjets.samples.loading import load_samples
from weakjets.samples.sample import Sample


class _Settings(FractionsConfig, GuardConfig):
    """The keyword arguments of `distributions_from_mixtures`."""


def distributions_from_mixtures(
    values: Any,
    fractions: Sequence[Any],
    bins: ArrayLike | int = 30,
    *,
    observable: Observable | None = None,
    weights: PerMixture | None = None,
    events: PerMixture | None = None,
    **settings: Any,
) -> PureDistributions:
    """Return the quark and gluon distributions of any observable, from two or more mixtures.

    With `observable`, the mixtures are jets, which are equalised in pT by default, and the result
    is a `JetDistributions`. Plain arrays cannot be equalised: they must have one pT spectrum.

    Args:
        values: For each mixture: its jets or their location or, without `observable`, a flat array.
        fractions: The quark fraction of each mixture; with `pt_bins`, optionally one per bin.
        bins: The number of equal bins, or the edges.
        observable: A column, an expression or a built-in observable; per particle,
            `constituents.z`, `constituents.delta_r` or `constituents.FIELD`; or a function from a
            block of jets to one number, or one list, per jet.
        weights: For plain arrays, one array per mixture. Jets have the column `weight`.
        events: For plain arrays, one array per mixture; jets with equal numbers are correlated.
        **settings: The fields of `FractionsConfig` and `GuardConfig`.

    Raises:
        WeakjetsError: If an unmixed distribution is significantly negative, unless
            `check_closure` is false.
    """
    config = _Settings.parse(settings | {"fractions": fractions})
    if config.fractions is None:
        raise WeakjetsError("fractions = None: give one per mixture, or use estimate_fractions")
    if observable is None:
        return _unmix_arrays(values, weights, events, bins, config)
    if weights is not None or events is not None:
        raise WeakjetsError(
            "weights and events are for plain arrays; jets take them from their columns weight "
            "and event"
        )
    if not (isinstance(observable, str) or callable(observable)):
        raise WeakjetsError(f"observable = {observable!r:.80} must be a name or a function")
    samples = load_samples(values, build_read_request(ReadRequest(), observable, config), "values")
    return _unmix_jets(_prepare_mixtures(samples, observable, config), observable, bins, config)


def build_read_request(
    request: ReadRequest, observable: Observable, guards: GuardConfig
) -> ReadRequest:
    """Return `request` with the columns that `observable` and `guards` need."""
    if not isinstance(observable, str):
        return request
    own = () if observable.startswith(PARTICLE_PREFIX) else (observable,)
    return replace(request, features=(*own, *guards.reweight_columns))


def _unmix_arrays(
    values: PerMixture,
    weights: PerMixture | None,
    events: PerMixture | None,
    bins: ArrayLike | int,
    config: _Settings,
) -> PureDistributions:
    has_jets = any(isinstance(v, dict | str) or getattr(v, "fields", None) for v in values)
    if has_jets or config.pt_bins or config.reweight_columns:
        raise WeakjetsError(
            "observable = None, but jets, pt_bins and reweight_columns need an observable, as in "
            "observable='mass'; without one, give a flat array for each mixture"
        )
    arrays = MixtureArrays.parse(values, weights, events, "values")
    edges = parse_bin_edges(arrays.values, bins)
    unmixing = Unmixing.from_arrays(
        arrays, config.fractions, config.fraction_errors, config.fraction_correlation
    )
    if config.check_closure:
        _raise_if_negative("the values", arrays.values, unmixing)
    sums = unmixing.unmix_entries(count_entries(arrays.values, edges))
    return PureDistributions(**describe_distributions(sums, edges))


def _prepare_mixtures(
    samples: Sequence[Sample], observable: Observable, config: _Settings
) -> MixtureSet:
    """Return the jets with finite values, equalised, after the check of their order."""
    columns = validation.list_reweighted_columns(samples, config)
    needed = ["weight", *columns, *(["pt"] if config.pt_bins else [])]
    valid = []
    for sample in samples:
        validation.check_weight_range(sample)
        is_valid = np.concatenate(
            [
                np.isfinite(values) if counts is None else np.ones(len(counts), bool)
                for values, counts in iterate_observable(sample, observable)
            ]
        )
        is_valid &= np.isfinite([sample.get_column(name) for name in needed]).all(axis=0)
        valid.append(sample.select(is_valid, "finite values"))
        validation.check_size(valid[-1], "whole")
    mixtures = equalise_mixtures(MixtureSet.from_config(valid, config), columns)
    excluded = [
        1 - equalised.cut_flow[-1].weight_sum / sample.cut_flow[-1].weight_sum
        for sample, equalised in zip(samples, mixtures.samples, strict=True)
    ]
    mixtures = replace(mixtures, excluded_weight_fractions=tuple(np.clip(excluded, 0, 1)))
    if config.check_order:
        mixtures = mixtures.replace_samples(map(add_constituent_columns, mixtures.samples))
        if multiplicity := validation.find_multiplicity_column(mixtures, ()):
            validation.check_order(mixtures, multiplicity)
    return mixtures


def _unmix_jets(
    mixtures: MixtureSet, observable: Observable, bins: ArrayLike | int, config: _Settings
) -> JetDistributions:
    name = observable if isinstance(observable, str) else "the observable"
    unmixing = Unmixing.from_mixtures(mixtures)
    sample_names = [sample.name for sample in mixtures.samples]
    if reason := unmixing.weights.describe_insufficient_statistics(sample_names):
        raise WeakjetsError(reason)
    # Particles are read twice, so that only one block of them is in memory at a time.
    extremes, per_jet = [], []
    for sample in mixtures.samples:
        for values, counts in iterate_observable(sample, observable):
            finite = values[np.isfinite(values)]
            extremes += [finite.min(), finite.max()] if len(finite) else []
            per_jet.append(values if counts is None else counts)
    if config.check_closure:
        _raise_if_negative(name, np.concatenate(per_jet), unmixing)
    edges = parse_bin_edges(np.array(extremes), bins)
    entries = sparse.vstack(
        [
            count_entries(values, edges, counts)
            for sample in mixtures.samples
            for values, counts in iterate_observable(sample, observable)
        ],
        format="csr",
    )
    pt_bins = mixtures.fractions.pt_bins
    return JetDistributions(
        **describe_distributions(unmixing.unmix_entries(entries), edges),
        observable=name,
        is_per_particle=counts is not None,
        sample_names=sample_names,
        reweighted_columns=list(mixtures.reweighted_columns),
        cut_flows=[list(sample.cut_flow) for sample in mixtures.samples],
        pt_bins=None if pt_bins is None else pt_bins.tolist(),
        by_pt=_unmix_pt_bins(mixtures, unmixing, entries, edges),
    )


def _unmix_pt_bins(
    mixtures: MixtureSet, unmixing: Unmixing, entries: Any, edges: Array
) -> list[PureDistributions | None]:
    pt_bins = mixtures.fractions.pt_bins
    if pt_bins is None:
        return []
    bin_indices = find_bin_indices(pt_bins, np.concatenate(mixtures.get_column("pt")))
    results: list[PureDistributions | None] = []
    for index in range(len(pt_bins) - 1):
        mask = bin_indices == index
        if (part := unmixing.select(mask)) is None:
            results.append(None)
            continue
        sums = part.unmix_entries(entries[mask])
        results.append(PureDistributions(**describe_distributions(sums, edges)))
    return results


def _raise_if_negative(name: str, values: Array, unmixing: Unmixing) -> None:
    test, _ = check_positivity({name: (values, unmixing)})
    if test.status == "failed":
        raise WeakjetsError(
            f"{test.message}. To see the distributions anyway, set check_closure to false"
        )
