"""The jobs that make a sample's events, jets and features, in a store that studies share."""

import math
from collections.abc import Callable
from pathlib import Path

from weakjets.config.base import SPLITS, Split, compute_digest
from weakjets.config.jobs import ToyJobConfig, get_features_path
from weakjets.config.samples import SampleConfig
from weakjets.config.simulation import (
    CALIBRATION_JETS,
    DetectorJobConfig,
    GenerateJobConfig,
    SimulationConfig,
    compute_detector_key,
    compute_physics_key,
)
from weakjets.config.sources import ClusterJobConfig
from weakjets.config.study import StudyConfig
from weakjets.config.training import ObservableConfig
from weakjets.errors import WeakjetsError
from weakjets.io.readers.files import InputFile, find_files, group_files
from weakjets.workflow.planning import costs
from weakjets.workflow.planning.jobs import Job
from weakjets.workflow.planning.simulation_costs import (
    estimate_detector_cost,
    estimate_generation_cost,
)

MAX_SHARDS = 50_000
# Smaller shards indicate a trial run, which a calibration shard would slow down.
MIN_CALIBRATED_SHARD_SIZE = 1000


class SamplePlan:
    """The jobs of one sample, which the constructor adds to `jobs`.

    Attributes:
        sample: The sample's settings.
        simulation: Its resolved simulation settings; None unless it has a `process`.
        sizes: The number of jets in each jets file. It is an estimate for users' files and for
            reconstructed jets.
    """

    def __init__(
        self,
        sample: SampleConfig,
        study: StudyConfig,
        jobs: dict[str, Job],
        columns: tuple[str, ...] = (),
    ) -> None:
        """`columns` are the expressions that the study needs from users' files."""
        self.sample, self._study, self._jobs = sample, study, jobs
        self.simulation: SimulationConfig | None = None
        self.sizes: dict[str, int] = {}
        self._files: dict[Split, list[str]] = {split: [] for split in SPLITS}
        self._seed = study.seed if sample.seed is None else sample.seed
        if sample.process:
            self.simulation = _resolve_simulation(sample, study)
            self._plan_simulation(sample.process, self.simulation)
        elif sample.toy:
            self._plan_toy()
        else:
            self._plan_files(columns)

    def _fill_splits(self, plan_shard: Callable[[Split, int], tuple[str, int]]) -> None:
        """Plan shards until each split is full; `plan_shard` returns a jets file and its size."""
        study, requested = self._study, self.sample.jets.to_dict()
        if sum(requested.values()) * study.scale > MAX_SHARDS * study.shard_size:
            raise WeakjetsError(
                f"samples.{self.sample.name}.jets = {requested} needs over {MAX_SHARDS} shards; "
                "raise shard_size"
            )
        for split in SPLITS:
            while self.count_jets(split) < round(requested[split] * study.scale, 6):
                path, size = plan_shard(split, len(self._files[split]))
                self.sizes[path] = size
                self._files[split].append(path)

    def _plan_toy(self) -> None:
        toy, size = self.sample.toy, self._study.shard_size
        directory = Path(self._study.store, f"toy-{compute_digest([toy, self._seed, size])}")

        def plan_jets(split: Split, shard: int) -> tuple[str, int]:
            path = str(directory / "jets" / _format_shard_name(split, shard))
            settings = ToyJobConfig(toy=toy, jets=size, seed=self._seed, split=split, shard=shard)
            self._jobs[path] = Job("toy", settings, (), **costs.estimate_features_cost(size))
            return path, size

        self._fill_splits(plan_jets)

    def _plan_simulation(self, process: str, simulation: SimulationConfig) -> None:
        study, sample = self._study, self.sample
        audit_every = simulation.audit_every if simulation.uses_veto else None
        key = compute_digest(
            [compute_physics_key(process, simulation), audit_every, self._seed, study.shard_size]
        )
        # Each later step appends the hash of its own settings, so it shares the earlier files.
        events_directory = detector_directory = Path(study.store, f"{process}-{key}")
        if simulation.detector is not None:
            detector_directory = Path(f"{events_directory}-{compute_detector_key(simulation)}")
        jets_directory = detector_directory
        if variant := sample.model_dump(include={"label", "distort"}, exclude_defaults=True):
            jets_directory = Path(f"{detector_directory}-{compute_digest(variant)}")

        def plan_jets(split: Split, shard: int) -> tuple[str, int]:
            name = _format_shard_name(split, shard)
            events, size = self._plan_events(events_directory, simulation, split, shard)
            if simulation.detector is not None:
                settings = DetectorJobConfig(path=events, simulation=simulation)
                cost = estimate_detector_cost(size, simulation)
                events = str(detector_directory / "detector" / name)
                self._jobs[events] = Job("detector", settings, (settings.path,), **cost)
            path = str(jets_directory / "jets" / name)
            cluster_settings = ClusterJobConfig(files=(events,), label=sample.label)
            self._jobs[path] = Job(
                "cluster", cluster_settings, (events,), **costs.estimate_cluster_cost(size)
            )
            return path, size

        self._fill_splits(plan_jets)

    def _plan_events(
        self, directory: Path, simulation: SimulationConfig, split: Split, shard: int
    ) -> tuple[str, int]:
        """Plan a shard of events and its veto's calibration; return the shard's path and size."""
        assert self.sample.process is not None
        size, veto_from = self._study.shard_size, None
        if (
            simulation.uses_veto
            and not simulation.has_paper_settings
            and size >= MIN_CALIBRATED_SHARD_SIZE
        ):
            if (split, shard) == ("train", 0):
                size = max(size, CALIBRATION_JETS)
            else:
                veto_from, _ = self._plan_events(directory, simulation, "train", 0)
        settings = GenerateJobConfig.model_construct(
            process=self.sample.process,
            jets=size,
            seed=self._seed,
            split=split,
            shard=shard,
            simulation=simulation,
            veto_from=veto_from,
        )
        path = str(directory / "events" / _format_shard_name(split, shard))
        inputs = () if veto_from is None else (veto_from,)
        cost = estimate_generation_cost(settings.process, size, simulation)
        self._jobs[path] = Job("generate", settings, inputs, **cost)
        return path, size

    def _plan_files(self, columns: tuple[str, ...]) -> None:
        sample = self.sample
        try:
            groups = group_files(find_files(sample.files, sample.source), sample.source)
        except WeakjetsError as error:
            raise WeakjetsError(f"samples.{sample.name}.files: {error}") from None
        mask_signature = self._read_lumi_mask_signature()
        for group in groups:
            settings = ClusterJobConfig(
                files=tuple(str(file.to_absolute()) for file in group),
                source=sample.source,
                selection=sample.selection,
                columns=columns,
            )
            # Snakemake only asks whether a file is newer, so the path depends on its signature.
            signatures = [file.read_signature() for file in group]
            key = compute_digest([settings, signatures, mask_signature])
            path = str(Path(self._study.store, f"file-{key}", "jets/all.root"))
            byte_count = sum(signature[0] for signature in signatures)
            self.sizes[path] = size = math.ceil(byte_count / costs.JET_BYTES)
            self._jobs[path] = Job("cluster", settings, (), **costs.estimate_cluster_cost(size))
            for split in SPLITS:
                if getattr(sample.split, split):
                    self._files[split].append(path)

    def _read_lumi_mask_signature(self) -> tuple[int, ...] | None:
        path = self.sample.selection.lumi_mask
        try:
            return None if path is None else InputFile(path).read_signature()
        except OSError as error:
            raise WeakjetsError(
                f"samples.{self.sample.name}.selection.lumi_mask = {path}: {error.strerror}"
            ) from None

    def count_jets(self, split: Split) -> int:
        """Return the planned number of jets in `split`."""
        files = self._files[split]
        if self.sample.files:
            fraction: float = getattr(self.sample.split, split)
            return round(sum(self.sizes[file] for file in files) * fraction)
        # All shards but the first have the same size.
        return self.sizes[files[0]] + (len(files) - 1) * self._study.shard_size if files else 0

    def list_jets_files(self, split: Split, jet_count: int | None) -> tuple[str, ...]:
        """Return the jets files of `split`.

        With a `jet_count`, these are only the first shards that hold that many jets, so that
        adding shards to the sample does not change a mixture.
        """
        files = self._files[split]
        has_detector = self.simulation is not None and self.simulation.detector is not None
        if jet_count is None or not files or self.sample.files or has_detector:
            return tuple(files)
        remaining_count = max(jet_count - self.sizes[files[0]], 0)
        return tuple(files[: 1 + math.ceil(remaining_count / self._study.shard_size)])

    def plan_features(self, jets: str, observables: ObservableConfig) -> str:
        """Plan the features of the file `jets`, and return their path."""
        path = get_features_path(jets, observables)
        if path not in self._jobs:
            settings = {"path": jets, "observables": observables, "distort": self.sample.distort}
            self._jobs[path] = Job(
                "features", settings, (jets,), **costs.estimate_features_cost(self.sizes[jets])
            )
        return path


def _format_shard_name(split: Split, shard: int) -> str:
    return f"{split}-{shard:05d}.root"


def _resolve_simulation(sample: SampleConfig, study: StudyConfig) -> SimulationConfig:
    """Return the study's simulation with the sample's changes."""
    changes = dict(sample.simulation)
    if sample.generator is not None:
        changes["generator"] = sample.generator
    inherited = study.simulation.to_dict()
    if changes.get("generator", inherited["generator"]) != inherited["generator"]:
        # The study's input lines are for its own generator.
        inherited |= {"pythia": [], "herwig": []}
    return SimulationConfig.parse(inherited | changes, f"samples.{sample.name}.simulation")
