"""From split mixtures to a tagger: the core that the API, the command line and studies share."""

import time
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from weakjets.config.base import Split
from weakjets.config.fit import TaggerConfig
from weakjets.config.mixtures import GuardConfig
from weakjets.config.training import TrainingConfig
from weakjets.errors import WeakjetsError, WeakjetsWarning
from weakjets.evaluation.tagger_info import TaggerInfo
from weakjets.io.provenance import Provenance
from weakjets.jets.kinematics import Array
from weakjets.mixtures.cut_flows import combine_cut_flows
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.mixtures.labels import apply_counted_fractions, count_fractions, regroup_by_label
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.mixtures.preparation import PreparedMixtures, prepare_mixtures
from weakjets.mixtures.splitting import MixtureSplits, list_samples
from weakjets.progress import log
from weakjets.samples.content import CONSTITUENT_COLUMNS
from weakjets.samples.inputs import TaggerInputs
from weakjets.samples.sample import Sample
from weakjets.tagger import folds
from weakjets.tagger.decorrelation import Decorrelation, resolve_decorrelation_features
from weakjets.tagger.tagger import Tagger, exclude_training_jets
from weakjets.tagger.training_events import FOLD_COLUMN, TrainingEvents
from weakjets.tagger.training_record import measure_particle_classes, measure_ranges
from weakjets.tagger.transfer import adapt_schedule

if TYPE_CHECKING:
    from weakjets.training.fitting import TrainingResult


@dataclass(frozen=True)
class FitTask:
    """The input of one training.

    Attributes:
        splits: The mixtures for training, early stopping and, optionally, the performance.
        config: The model, the method and the guards.
        seed: The seed of the network.
        provenance: The command, settings and files to record.
        initial_tagger: The tagger to continue from.
        simulation: The same regions in a labelled simulation, to train on first.
        separate_splits: The splits that the user supplied as samples of their own.
        checkpoint: A file that lets an interrupted training resume.
    """

    splits: MixtureSplits
    config: TaggerConfig
    seed: int
    provenance: Provenance
    initial_tagger: Tagger | None = None
    simulation: MixtureSplits | None = None
    separate_splits: Collection[Split] = ()
    checkpoint: Path | None = None


@dataclass(frozen=True)
class _ResolvedTask:
    """A `FitTask` whose jets are ready for the networks.

    Attributes:
        config: The settings, with those that depend on the samples decided.
        inputs: What the networks read.
        prepared: The validated and reweighted splits.
        seen: The training and validation splits, with each jet's fold if there are folds.
        events: The record of those jets.
        parent: The tagger to continue from.
        counted_fractions: The fractions, if they come from the simulation.
    """

    config: TaggerConfig
    inputs: TaggerInputs
    prepared: PreparedMixtures
    seen: MixtureSplits
    events: TrainingEvents
    parent: Tagger | None
    counted_fractions: QuarkFractions | None


def fit_tagger(task: FitTask) -> Tagger:
    """Return the trained tagger, with its performance if any jets can measure it."""
    [tagger], prepared = _train(task, [task.seed])
    return _add_performance(tagger, prepared)


def train_taggers(task: FitTask, further_seeds: Sequence[int] = ()) -> list[Tagger]:
    """Return a tagger without a performance for the task's seed, and for each further one.

    The repeats share one preparation, one encoding and one compilation.
    """
    return _train(task, [task.seed, *further_seeds])[0]


def calibrate_tagger(tagger: Tagger, splits: MixtureSplits) -> Tagger:
    """Return what `fit_tagger` would, given the result of `train_taggers` and all `splits`."""
    inputs = replace(tagger.inputs, training_range={}, particle_classes={})
    info = tagger.info
    if info.simulated_fraction_errors is not None:
        splits = apply_counted_fractions(splits, info.fractions, info.simulated_fraction_errors)
    return _add_performance(tagger, _prepare_splits(splits, inputs, tagger.config))


def _train(task: FitTask, seeds: Sequence[int]) -> tuple[list[Tagger], PreparedMixtures]:
    start = time.perf_counter()
    resolved = _resolve_task(task)
    results_by_seed = _train_networks(resolved, seeds, task.checkpoint)
    taggers = []
    for seed, results in zip(seeds, results_by_seed, strict=True):
        seconds = (results[0].resumed_seconds + time.perf_counter() - start) / len(seeds)
        provenance = replace(task.provenance, seed=seed, device=results[0].device, seconds=seconds)
        taggers.append(_build_tagger(resolved, results, provenance))
    return taggers, resolved.prepared


def _resolve_task(task: FitTask) -> _ResolvedTask:
    inputs = _resolve_inputs(task)
    config = task.config.copy_with_overrides(particle_types=inputs.config.particle_types)
    splits, parent, counted = task.splits, task.initial_tagger, None
    if task.simulation is not None and not splits["train"].fractions.is_known:
        guards = config.extract(GuardConfig).copy_with_overrides(check_order=False)
        regions = prepare_mixtures({"train": task.simulation["train"]}, inputs, guards)
        counted = count_fractions(regions.splits["train"])
        splits = apply_counted_fractions(splits, counted.values, counted.errors)
    _check_method(config, splits["train"].fractions)
    prepared = _prepare_splits(splits, inputs, config, task.separate_splits)

    seen: MixtureSplits = {
        split: mixtures for split, mixtures in prepared.splits.items() if split != "test"
    }
    if config.fold_count:
        seen = folds.add_fold_columns(seen, config.fold_count)
    constituent_columns = CONSTITUENT_COLUMNS if inputs.reads_constituents else ()
    events = TrainingEvents.from_samples(
        list_samples(seen), [*inputs.features.column_names, *constituent_columns]
    )
    if config.fold_count:
        folds.check_folds_are_recognisable(events)
    if task.simulation is not None:
        parent = _train_on_simulation(replace(task, config=config), task.simulation)
    return _ResolvedTask(config, inputs, prepared, seen, events, parent, counted)


def _build_tagger(
    task: _ResolvedTask, results: Sequence["TrainingResult"], provenance: Provenance
) -> Tagger:
    config, parent, counted = task.config, task.parent, task.counted_fractions
    training, networks = task.seen["train"], tuple(result.network for result in results)
    fractions = training.fractions
    uses_labels = config.method == "supervised" or config.validation == "truth"
    is_calibrated = config.method == "likelihood" and fractions.is_known
    info = TaggerInfo(
        fractions=fractions.values.tolist() if fractions.is_known else None,
        pt_bins=None if fractions.pt_bins is None else fractions.pt_bins.tolist(),
        is_log_likelihood_ratio=is_calibrated and not config.decorrelate,
        training_range=measure_ranges(training, task.inputs.column_names),
        jets={"training": training.jet_counts, "validation": task.seen["validation"].jet_counts},
        effective_jets=[sample.effective_size for sample in training.samples],
        schedule=results[0].schedule,
        history=results[0].history,
        provenance=provenance,
        sample_names=training.names,
        guards=task.prepared.guards,
        cut_flows=combine_cut_flows(task.prepared.splits),
        particle_classes=measure_particle_classes(training, task.inputs),
        uses_simulation_labels=uses_labels or bool(parent and parent.info.uses_simulation_labels),
        initial_tagger=parent.hash if parent else None,
        simulated_fraction_errors=counted.errors.tolist() if counted else None,
    )
    log.info(
        "trained on %s jets (effectively %s) for %d epochs",
        training.jet_counts,
        [round(size) for size in info.effective_jets],
        len(info.history["loss"]),
    )
    scheme = (
        folds.FoldScheme.align(networks, list_samples(task.seen)) if config.fold_count else None
    )
    tagger = Tagger(
        config=config,
        info=info,
        performance=None,
        source=training.samples[0].source,
        networks=networks,
        folds=scheme,
        training_events=task.events,
        inherited_events=(parent.training_events, *parent.inherited_events) if parent else (),
    )
    if (features := task.inputs.decorrelation_features) is None:
        return tagger
    scorers = [partial(tagger.apply_network, index) for index in range(len(networks))]
    return replace(tagger, decorrelation=Decorrelation.fit(config, features, scorers, task.seen))


def _resolve_inputs(task: FitTask) -> TaggerInputs:
    config, parent = task.config, task.initial_tagger
    samples = list_samples(task.splits) + list_samples(task.simulation or {})
    if config.architecture.has_particle_types and _lack_particle_types(samples):
        if parent:
            raise WeakjetsError(
                "the initial tagger needs the constituents' pdg_id, which some samples lack; "
                "supply it, or start from a tagger with particle_types = False"
            )
        log.info("some constituents have no particle types, so the tagger uses none")
        config = config.copy_with_overrides(particle_types=False)
    decorrelated = resolve_decorrelation_features(config, samples)
    return replace(TaggerInputs.resolve(config, samples), decorrelation_features=decorrelated)


def _train_networks(
    task: _ResolvedTask, seeds: Sequence[int], checkpoint: Path | None
) -> list[list["TrainingResult"]]:
    """Return, for each of `seeds`, the result of its one network or of each fold's."""
    # Imported only now, so that bad input is refused before Keras starts.
    from weakjets.training.fitting import Replica, train_networks

    def exclude_fold(mixtures: MixtureSet, fold: int) -> list[Array] | None:
        if not task.config.fold_count:
            return None
        return [sample.columns[FOLD_COLUMN] != fold for sample in mixtures.samples]

    training, validation, parent = task.seen["train"], task.seen["validation"], task.parent
    config = adapt_schedule(task.config, training) if parent else task.config
    count = config.fold_count or 1
    replicas = [
        Replica(seed + fold, exclude_fold(training, fold), exclude_fold(validation, fold))
        for seed in seeds
        for fold in range(count)
    ]
    results = train_networks(
        config.extract(TrainingConfig),
        task.inputs.features,
        training,
        validation,
        replicas,
        checkpoint,
        parent.networks[0] if parent else None,
    )
    return [results[start : start + count] for start in range(0, len(results), count)]


def _train_on_simulation(task: FitTask, simulation: MixtureSplits) -> Tagger:
    """Return the tagger that the labels of `simulation` give, as a start for the data."""
    if task.config.model == "histogram":
        raise WeakjetsError("model histogram is not trained, so it cannot start from a simulation")
    # On pure samples, the likelihood is the cross-entropy, and its score a likelihood ratio.
    config = task.config.copy_with_overrides(
        validation="mixtures", fold_count=None, decorrelate=(), decorrelation_target="quark"
    )
    if config.traits.default_method == "likelihood":
        config = config.copy_with_overrides(method="likelihood", loss=None)
    pure: MixtureSplits = {
        name: regroup_by_label(simulation[name].samples) for name in simulation if name != "test"
    }
    [tagger] = train_taggers(FitTask(pure, config, task.seed, task.provenance, task.initial_tagger))
    return replace(tagger, info=replace(tagger.info, uses_simulation_labels=True))


def _prepare_splits(
    splits: MixtureSplits,
    inputs: TaggerInputs,
    config: TaggerConfig,
    separate_splits: Collection[Split] = (),
) -> PreparedMixtures:
    if config.validation == "truth":
        splits = splits | {"validation": regroup_by_label(splits["validation"].samples)}
    return prepare_mixtures(splits, inputs, config.extract(GuardConfig), separate_splits)


def _add_performance(tagger: Tagger, prepared: PreparedMixtures) -> Tagger:
    splits = dict(prepared.splits)
    if tagger.folds is not None:
        splits = {"test": folds.merge_splits(splits)}
    if "test" not in splits:
        return tagger
    if tagger.inherited_events:
        splits["test"] = splits["test"].replace_samples(
            exclude_training_jets(sample, tagger.find_inherited_jets(sample))
            for sample in splits["test"].samples
        )
    performance = tagger.assess(splits, tagger.config.check_closure)
    if performance.verdict:
        warnings.warn(performance.verdict, WeakjetsWarning, stacklevel=5)
    for message in performance.decorrelation.warnings if performance.decorrelation else ():
        warnings.warn(f"on the unseen jets, {message}", WeakjetsWarning, stacklevel=5)
    guards = dict(prepared.guards)
    if tagger.config.check_closure:
        guards["check_closure"] = "ran the closure tests that the performance lists"
    info = replace(tagger.info, guards=guards, cut_flows=combine_cut_flows(prepared.splits))
    return replace(tagger, info=info, performance=performance)


def _check_method(config: TrainingConfig, fractions: QuarkFractions) -> None:
    if config.method in ("llp", "unmixing", "supervised") and not fractions.is_known:
        raise WeakjetsError(f"method {config.method} needs the fractions")
    if config.method == "supervised" and not np.isin(fractions.values, (0, 1)).all():
        raise WeakjetsError("method supervised needs pure samples, with fractions 1 and 0")


def _lack_particle_types(samples: Sequence[Sample]) -> bool:
    blocks = (next(sample.iterate_blocks(1)) for sample in samples if sample.has_constituents)
    return any("pdg_id" not in jets["constituents"].fields for jets in blocks)
