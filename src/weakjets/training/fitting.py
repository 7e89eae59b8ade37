"""From mixtures that are validated, split and reweighted to trained networks."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from weakjets.config.base import to_canonical_json
from weakjets.config.models import Architecture
from weakjets.config.training import TrainingConfig
from weakjets.encoding.dataset import EncodedDataset
from weakjets.errors import WeakjetsError
from weakjets.evaluation.unmixing import Unmixing
from weakjets.jets.kinematics import Array
from weakjets.mixtures.information import compute_contrast
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.models.backend import describe_device, keras, use_default_settings
from weakjets.models.histogram import UnmixedTable
from weakjets.models.network import Network
from weakjets.models.registry import get_model_spec
from weakjets.models.trained_network import TrainedNetwork
from weakjets.models.user_model import check_user_model
from weakjets.models.weight_files import SIGN_NAME
from weakjets.samples.features import FeatureSet
from weakjets.training import execution
from weakjets.training.encoded_mixtures import encode_mixtures
from weakjets.training.execution import Executor
from weakjets.training.loop import Checkpoint, ReplicaRun, run_epochs, validate_runs
from weakjets.training.losses import Loss, build_loss
from weakjets.training.splits import MaskedMixtures, WeightedSplit
from weakjets.training.state import build_initial_state, extract_named_weights
from weakjets.training.stopping import History, should_stop_on_auc
from weakjets.training.train_step import get_train_step


@dataclass(frozen=True, eq=False)
class Replica:
    """One of several networks that are trained together: a repeat, or a fold.

    Attributes:
        seed: Decides the initial weights, the dropout masks and the order of the jets.
        training_masks: One boolean array for each training sample; None takes all jets.
        validation_masks: The same for the validation samples.
    """

    seed: int
    training_masks: Sequence[Array] | None = None
    validation_masks: Sequence[Array] | None = None


@dataclass(frozen=True)
class TrainingResult:
    """A trained network and the record of its training.

    Attributes:
        network: The network at `best_epoch`.
        history: One value per epoch for `loss`, `validation_loss`, `seconds` and, where it chooses
            the epoch, `validation_auc`.
        schedule: The fields of the `Schedule` that was used.
        device: The device and the Keras backend, such as "CPU (tensorflow)".
        resumed_seconds: The time spent on epochs before a checkpoint was resumed.
        best_epoch: The epoch that was kept, counted from 1; 0 if it is the initial network.
    """

    network: TrainedNetwork
    history: History
    schedule: dict[str, Any]
    device: str
    resumed_seconds: float
    best_epoch: int


def train_networks(
    config: TrainingConfig,
    features: FeatureSet,
    training: MixtureSet,
    validation: MixtureSet,
    replicas: Sequence[Replica],
    checkpoint: Path | None = None,
    initial_network: TrainedNetwork | None = None,
) -> list[TrainingResult]:
    """Train `replicas`, which share one encoding and, on a GPU with JAX, each compiled step.

    Args:
        config: The model, method and schedule.
        features: The resolved per-jet features.
        training: The usable jets for the gradient.
        validation: The usable jets that choose the epoch. If it is the same object as `training`,
            it is encoded once, and the replicas' masks divide it.
        replicas: The seed and the jets of each network.
        checkpoint: A file that is written after each epoch, and resumed from if it matches.
        initial_network: The network to continue from. Its standardisation stays, and it is
            returned if it is significantly better on the validation jets.

    Returns:
        One result for each of `replicas`.

    Raises:
        TrainingFailed: If a replica diverges.
    """
    config = config.extract(TrainingConfig)
    architecture = config.architecture
    if initial_network is not None:
        _check_initial_network(initial_network, config, features)
        architecture = initial_network.architecture
    mixture_sets = [training] if validation is training else [training, validation]
    first_validation_row = 0 if validation is training else sum(training.jet_counts)
    jets = [
        (
            MaskedMixtures.from_masks(training, replica.training_masks, 0),
            MaskedMixtures.from_masks(validation, replica.validation_masks, first_validation_row),
        )
        for replica in replicas
    ]
    with use_default_settings():
        if architecture.definition is not None:
            check_user_model(architecture)
        networks = [Network(architecture, replica.seed) for replica in replicas]
        dataset = encode_mixtures(config, architecture, features, mixture_sets)
        trainer = _Trainer(config, architecture, features, dataset, initial_network)
        if trainer.spec.solve is not None:
            return [trainer.solve(n, *pair) for n, pair in zip(networks, jets, strict=True)]
        samples = (*training.samples, *validation.samples)
        has_negative_weights = any((sample.weights < 0).any() for sample in samples)
        loss = build_loss(config.method, config.llp_loss, has_negative_weights)
        runs = [
            trainer.start_run(network, loss, replica.seed, *pair)
            for network, replica, pair in zip(networks, replicas, jets, strict=True)
        ]
        return trainer.train(runs, loss, checkpoint)


def _check_initial_network(
    initial: TrainedNetwork, config: TrainingConfig, features: FeatureSet
) -> None:
    if get_model_spec(config.architecture).solve is not None:
        raise WeakjetsError(f"model {config.model} is not trained, so it cannot be continued")
    ours, theirs = (
        asdict(own_config.architecture)
        | {"tracks_only": own_config.tracks_only, "features": own_features.names}
        | {"computed features": own_features.computed, "observables": own_features.observables}
        for own_config, own_features in ((config, features), (initial.config, initial.features))
    )
    for name, value in ours.items():
        if value != theirs[name]:
            raise WeakjetsError(
                f"the initial tagger has {name} = {theirs[name]!r:.100}, but this training has "
                f"{value!r:.100}"
            )


class _Trainer:
    """The steps that all replicas of one call of `train_networks` share."""

    def __init__(
        self,
        config: TrainingConfig,
        architecture: Architecture,
        features: FeatureSet,
        dataset: EncodedDataset,
        initial_network: TrainedNetwork | None,
    ) -> None:
        self.spec, self._architecture = get_model_spec(architecture), architecture
        self._config, self._features, self._dataset = config, features, dataset
        self._initial_network = initial_network

    def solve(
        self, network: Network, training: MaskedMixtures, validation: MaskedMixtures
    ) -> TrainingResult:
        """Return the result for a model that needs no gradient descent."""

        def read_table(jets: MaskedMixtures) -> UnmixedTable:
            table = self._dataset.read(jets.compute_rows()).values
            return table, Unmixing.from_mixtures(jets.select())

        assert self.spec.solve is not None
        solved = self.spec.solve(read_table(training), read_table(validation))
        weights = network.get_named_weights() | solved
        history: History = {"loss": [], "validation_loss": [], "seconds": []}
        schedule = asdict(self._config.build_schedule(len(training.compute_rows())))
        trained = TrainedNetwork(self._config, self._features, weights)
        return TrainingResult(trained, history, schedule, describe_device(), 0.0, 0)

    def start_run(
        self,
        network: Network,
        loss: Loss,
        seed: int,
        training_jets: MaskedMixtures,
        validation_jets: MaskedMixtures,
    ) -> ReplicaRun:
        """Return a replica before its first epoch."""
        training = WeightedSplit.from_mixtures(training_jets, loss)
        validation = WeightedSplit.from_mixtures(validation_jets, loss, training.pooled_fractions)
        fractions = training_jets.mixtures.fractions, validation_jets.mixtures.fractions
        unmixing = None
        if should_stop_on_auc(self._config.method, *fractions):
            unmixing = Unmixing.from_mixtures(validation_jets.select())
        if self._initial_network is not None:
            network.assign_named_weights(self._initial_network.weights)
        elif self.spec.fit_standardisation is not None:
            stride = math.ceil(len(training) / self.spec.standardisation_jet_count)
            jets = self._dataset.read(training.rows[::stride])
            weights = self.spec.fit_standardisation(jets)
            if self.spec.fit_hidden_means is not None:
                weights |= self.spec.fit_hidden_means(jets, network.get_named_weights() | weights)
            network.assign_named_weights(weights, is_complete=False)
        state, contrast = build_initial_state(network), compute_contrast(training_jets.mixtures)
        schedule = self._config.build_schedule(len(training), contrast)
        return ReplicaRun(seed, schedule, training, validation, unmixing, state, state)

    def train(
        self, runs: Sequence[ReplicaRun], loss: Loss, checkpoint_path: Path | None
    ) -> list[TrainingResult]:
        """Return the results of `runs` after all their epochs."""
        strategy, optimizer = execution.get_strategy(), runs[0].schedule.optimizer
        step = get_train_step(self._architecture, loss, optimizer, strategy.is_packed)
        executor = Executor(step, self._dataset, strategy)
        if self._initial_network is not None:
            for run, metrics in zip(runs, validate_runs(executor, runs), strict=True):
                run.initial_cost = metrics.cost if math.isfinite(metrics.cost) else math.inf
        checkpoint = Checkpoint()
        if checkpoint_path is not None:
            checkpoint = Checkpoint(checkpoint_path, self._compute_digest(runs))
        resumed_seconds = run_epochs(executor, runs, checkpoint)
        signs = _compute_signs(executor, runs) if loss.is_per_mixture else np.ones(len(runs))
        results = []
        for run, sign in zip(runs, signs, strict=True):
            weights = dict(extract_named_weights(step.network, run.best_state))
            weights[SIGN_NAME] = np.array(sign * weights[SIGN_NAME], np.float32)
            network = TrainedNetwork(self._config, self._features, weights)
            record = run.history, asdict(run.schedule), describe_device()
            results.append(TrainingResult(network, *record, resumed_seconds, run.best_epoch))
        return results

    def _compute_digest(self, runs: Sequence[ReplicaRun]) -> str:
        """Return a digest of everything that decides the result of `runs`."""
        settings = [self._config, describe_device(), self._dataset.compute_digest()]
        settings += [[run.seed, asdict(run.schedule), list(run.history)] for run in runs]
        digest = hashlib.sha256(to_canonical_json(settings).encode())
        for run in runs:
            arrays = keras.tree.flatten(run.state)
            for split in (run.training, run.validation):
                arrays += [split.rows, split.weights, split.targets]
            for array in arrays:
                digest.update(array.tobytes())
        return digest.hexdigest()


def _compute_signs(executor: Executor, runs: Sequence[ReplicaRun]) -> Array:
    """Return -1 for each run whose quark-rich mixtures score lower, and otherwise 1.

    LLP can converge to the gluon score. All training jets are used, because mixtures of similar
    fractions differ little.
    """
    outputs = executor.predict([run.best_state for run in runs], [run.training for run in runs])
    covariances = []
    for run, (logits, _) in zip(runs, outputs, strict=True):
        weights, (own, pooled) = run.training.weights.astype(np.float64), run.training.targets.T
        centred = logits - np.average(logits, weights=weights)
        covariances.append(np.sum(weights * (own - pooled) * centred))
    return np.where(np.array(covariances) < 0, -1.0, 1.0)
