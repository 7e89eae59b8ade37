"""The jobs that train, calibrate and evaluate a study's taggers."""

from collections.abc import Iterable, Mapping
from typing import Any

from weakjets.config.base import Split, compute_digest
from weakjets.config.fit import TaggerConfig, inherit_settings
from weakjets.config.jobs import (
    CalibrateJobConfig,
    EvaluateJobConfig,
    IndexListConfig,
    TrainJobConfig,
)
from weakjets.config.study import StudyConfig, StudyTrainingConfig
from weakjets.config.study_mixtures import MixtureSetConfig
from weakjets.errors import WeakjetsError, get_defined
from weakjets.tagger.manifest import read_manifest
from weakjets.tagger.pretrained import locate_initial_tagger
from weakjets.workflow.planning import costs
from weakjets.workflow.planning.index_lists import IndexListPlanner
from weakjets.workflow.planning.jobs import Job
from weakjets.workflow.planning.samples import SamplePlan

TRAINING_SPLITS: tuple[Split, ...] = ("train", "validation")


class TrainingPlanner:
    """Adds the jobs of each training to `jobs`."""

    def __init__(
        self,
        study: StudyConfig,
        samples: Mapping[str, SamplePlan],
        index_lists: IndexListPlanner,
        jobs: dict[str, Job],
    ) -> None:
        self._study, self._samples = study, samples
        self._index_lists, self._jobs = index_lists, jobs
        # For each training's name, the settings and the directory of its first sweep point.
        self._planned: dict[str, tuple[StudyTrainingConfig, str]] = {}

    def plan_training(
        self, training: StudyTrainingConfig, swept: dict[str, Any]
    ) -> list[dict[str, Any]]:
        """Plan one sweep point; return, per repeat, the summary's columns that are known now."""
        key = f"trainings.{training.name}"
        training, parent = self._resolve_initial_tagger(training, key)
        mixtures = self._resolve_mixtures(training, key)
        split_names: list[Split] = [*TRAINING_SPLITS]
        if all(self._samples[name].count_jets("test") for name in mixtures.sample_names):
            split_names.append("test")
        splits = {n: self._index_lists.plan_mixtures(mixtures, training, n) for n in split_names}
        test_names = self._study.test if training.test is None else training.test
        labelled = None
        if test_names:
            labelled = self._index_lists.plan_labelled_test(
                test_names, training.observables, f"{key}.test"
            )
        elif "test" not in splits:
            raise WeakjetsError(f"{key} has no test jets: give its samples some, or name a `test`")
        self._check_constituents(training, [*mixtures.sample_names, *test_names], key)
        job = TrainJobConfig(
            config=training.extract(TaggerConfig),
            splits={name: splits[name] for name in TRAINING_SPLITS},
            seed=self._study.seed,
            initial_tagger=parent,
            simulation=self._plan_simulation(training, mixtures, key),
        )
        is_external = parent is not None and parent not in self._jobs
        digest = compute_digest([job, read_manifest(str(parent)) if is_external else None])
        directory = f"{self._study.output_directory}/trainings/{training.name}-{digest}"
        self._planned.setdefault(training.name, (training, directory))
        networks = self._plan_networks(training, job, directory)
        row = _describe_training(training, mixtures, swept)
        return [
            row
            | {"repeat": repeat}
            | self._plan_results(
                training, f"{directory}/repeat-{repeat}", *network, splits, labelled
            )
            for repeat, network in enumerate(networks)
        ]

    def _plan_networks(
        self, training: StudyTrainingConfig, job: TrainJobConfig, directory: str
    ) -> list[tuple[str, str]]:
        """Plan the train jobs; return, per repeat, its job's output and its network's directory."""
        inputs = _list_paths([*job.splits.values(), *job.simulation.values()])
        if job.initial_tagger in self._jobs:
            inputs += (job.initial_tagger,)
        jet_count = self._count_jets([job.splits["train"], *job.simulation.values()])
        # The first repeat equals `fit` with the study's seed.
        seeds = [job.seed]
        seeds += [int(compute_digest([job.seed, n]), 16) for n in range(1, training.repeats)]
        networks = []
        for first in range(0, training.repeats, training.repeats_per_job):
            later = range(first + 1, min(first + training.repeats_per_job, training.repeats))
            further_seeds = {f"repeat-{repeat}": seeds[repeat] for repeat in later}
            settings = job.model_copy(update={"seed": seeds[first], "further_seeds": further_seeds})
            cost = costs.estimate_training_cost(
                jet_count,
                self._count_jets([job.splits["validation"]]),
                job.config,
                network_count=(1 + len(later)) * (training.fold_count or 1),
                on_gpu=self._study.device == "gpu",
            )
            output = f"{directory}/repeat-{first}/network"
            self._jobs[output] = Job("train", settings, inputs, **cost)
            networks += [(output, output), *((output, f"{output}/{n}") for n in further_seeds)]
        return networks

    def _plan_results(
        self,
        training: StudyTrainingConfig,
        directory: str,
        train_output: str,
        network: str,
        splits: dict[Split, IndexListConfig],
        labelled: IndexListConfig | None,
    ) -> dict[str, str]:
        """Plan the calibration and the evaluation of one repeat, and return their outputs."""
        tagger, tests = f"{directory}/tagger", [labelled] if labelled else []
        scored = [splits[name] for name in splits if name == "test" or training.fold_count]
        self._jobs[tagger] = Job(
            "calibrate",
            CalibrateJobConfig(network=network, splits=splits),
            (train_output, *_list_paths(splits.values())),
            **costs.estimate_evaluation_cost(
                self._count_jets(splits.values()), self._count_jets(scored)
            ),
        )
        job = EvaluateJobConfig(tagger=tagger, labelled=labelled)
        evaluation = f"{directory}/evaluation-{compute_digest([job, splits])}.json"
        cost = costs.estimate_evaluation_cost(self._count_jets(tests), self._count_jets(tests))
        self._jobs[evaluation] = Job("evaluate", job, (tagger, *_list_paths(tests)), **cost)
        return {"tagger": tagger, "evaluation": evaluation}

    def _resolve_initial_tagger(
        self, training: StudyTrainingConfig, key: str
    ) -> tuple[StudyTrainingConfig, str | None]:
        """Return `training` with its parent's inputs, and the parent's directory."""
        name = training.initial_tagger
        if name is None:
            return training, None
        if name in self._planned:
            parent_config, directory = self._planned[name]
            settings, directory = parent_config.to_dict(), f"{directory}/repeat-0/network"
        elif (path := locate_initial_tagger(name)).is_dir():
            settings, directory = read_manifest(path)["recipe"], str(path)
        else:
            raise WeakjetsError(
                f"{key}.initial_tagger = {name!r} is neither an earlier training nor a directory"
            )
        given = training.model_dump(mode="json", exclude_defaults=True)
        return StudyTrainingConfig.parse(inherit_settings(given, settings), key), directory

    def _plan_simulation(
        self, training: StudyTrainingConfig, data: MixtureSetConfig, key: str
    ) -> dict[Split, IndexListConfig]:
        if training.simulation is None:
            return {}
        by_name = {mixtures.name: mixtures for mixtures in self._study.mixtures}
        regions = get_defined(by_name, training.simulation, f"{key}.simulation")
        if regions.mixture_count != data.mixture_count:
            raise WeakjetsError(
                f"{key}.simulation has {regions.mixture_count} mixtures, but the data have "
                f"{data.mixture_count}"
            )
        regions = regions.copy_with_overrides(pt_bins=data.pt_bins)
        whole = training.copy_with_overrides(
            n_train=None, n_validation=None, stated_fractions=None, validation="mixtures"
        )
        return {n: self._index_lists.plan_mixtures(regions, whole, n) for n in TRAINING_SPLITS}

    def _count_jets(self, index_lists: Iterable[IndexListConfig]) -> int:
        return sum(self._index_lists.jet_counts[path] for path in _list_paths(index_lists))

    def _resolve_mixtures(self, training: StudyTrainingConfig, key: str) -> MixtureSetConfig:
        by_name = {mixtures.name: mixtures for mixtures in self._study.mixtures}
        mixtures = get_defined(by_name, training.mixtures, f"{key}.mixtures")
        if training.fractions is not None:
            if not mixtures.is_artificial:
                raise WeakjetsError(
                    f"{key}.fractions cannot change natural mixtures; use stated_fractions"
                )
            changed = mixtures.to_dict() | {"fractions": training.fractions}
            mixtures = MixtureSetConfig.parse(changed, key)
        stated = training.stated_fractions
        if stated is not None and len(stated) != mixtures.mixture_count:
            raise WeakjetsError(
                f"{key}.stated_fractions = {list(stated)} needs {mixtures.mixture_count} values"
            )
        has_fractions = (
            training.simulation or stated or mixtures.fractions or mixtures.fractions_by_pt
        )
        if training.method in ("llp", "unmixing") and not has_fractions:
            raise WeakjetsError(
                f"{key}: method {training.method} needs the fractions of mixtures {mixtures.name}"
            )
        return mixtures

    def _check_constituents(
        self, training: StudyTrainingConfig, sample_names: Iterable[str], key: str
    ) -> None:
        for sample in (self._samples[name].sample for name in sample_names):
            if not training.takes_columns and (sample.toy or sample.distort):
                raise WeakjetsError(
                    f"{key}: model {training.model} reads constituents, but sample {sample.name} "
                    "is a toy or has distorted observables; use model dense, dery or histogram"
                )


def _list_paths(index_lists: Iterable[IndexListConfig]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(index_list.index for index_list in index_lists))


def _describe_training(
    training: StudyTrainingConfig, mixtures: MixtureSetConfig, swept: dict[str, Any]
) -> dict[str, Any]:
    return {
        "training": training.name,
        "variant": ", ".join(f"{key} = {value}" for key, value in swept.items()),
        "model": training.model,
        "method": training.method,
        "mixtures": mixtures.name,
        "n_mixtures": 2 if training.method == "supervised" else mixtures.mixture_count,
        "loss": training.llp_loss if training.method == "llp" else None,
        "activation": training.activation,
        "batch_size": training.batch_size,
        "stated_f1": training.stated_fractions and training.stated_fractions[0],
    } | swept
