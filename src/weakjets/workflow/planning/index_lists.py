"""The jobs of the mix stage: which jets each training, validation and test draws from."""

from collections.abc import Mapping, Sequence

from weakjets.config.base import Split, compute_digest
from weakjets.config.jobs import (
    IndexListConfig,
    MixJobConfig,
    PoolConfig,
    SplitterConfig,
    compute_mixture_counts,
)
from weakjets.config.mixtures import FractionsConfig
from weakjets.config.study import StudyConfig, StudyTrainingConfig
from weakjets.config.study_mixtures import MixtureSetConfig
from weakjets.config.training import OBSERVABLES, ObservableConfig
from weakjets.errors import WeakjetsError, get_defined
from weakjets.workflow.planning import costs
from weakjets.workflow.planning.jobs import Job
from weakjets.workflow.planning.samples import SamplePlan

PURE_PROCESSES = ("z_quark", "z_gluon")


class IndexListPlanner:
    """Adds a mix job to `jobs` for each distinct index list that it is asked for.

    Attributes:
        jet_counts: For each index list, the expected number of its jets, before any cut.
    """

    def __init__(
        self,
        study: StudyConfig,
        samples: Mapping[str, SamplePlan],
        jobs: dict[str, Job],
        columns: tuple[str, ...],
    ) -> None:
        self._columns = columns
        self._study, self._samples, self._jobs = study, samples, jobs
        self.jet_counts: dict[str, int] = {}

    def plan_mixtures(
        self, mixtures: MixtureSetConfig, training: StudyTrainingConfig, split: Split
    ) -> IndexListConfig:
        """Plan the mixtures that `training` takes from `split`."""
        jet_count = {"train": training.n_train, "validation": training.n_validation}.get(split)
        is_supervised = training.method == "supervised" and split != "test"
        stops_on_truth = training.validation == "truth" and split == "validation"
        # For natural mixtures, `fit_tagger` itself regroups the validation jets by label.
        is_pure = is_supervised or (stops_on_truth and mixtures.is_artificial)
        fractions, sizes = None, mixtures.sizes or (1.0,) * mixtures.mixture_count
        if mixtures.is_artificial:
            fractions, sizes = ((1.0, 0.0), (1.0, 1.0)) if is_pure else (mixtures.fractions, sizes)
        required_counts: list[int | None] = [None] * len(mixtures.sample_names)
        if jet_count is not None:
            counts = compute_mixture_counts(jet_count, sizes, fractions)
            required_counts = [sum(column) for column in zip(*counts, strict=True)]
        is_whole = not (mixtures.is_artificial or jet_count or mixtures.sizes)
        if is_pure and is_whole:
            # The samples are pooled by label, so some of them may lack this split.
            present = [p for p in mixtures.samples if self._samples[p.sample].count_jets(split)]
            mixtures = mixtures.model_copy(update={"samples": tuple(present or mixtures.samples)})
        job = MixJobConfig(
            split=split,
            pools=self._plan_pools(mixtures, training, split, required_counts),
            fractions=fractions,
            sizes=() if is_whole else sizes,
            jet_count=jet_count,
            regroup_by_label=is_pure and not mixtures.is_artificial,
        )
        stated = {"fractions": training.stated_fractions or mixtures.stated_fractions}
        stated |= mixtures.model_dump(include={"pt_bins"})
        if split == "test":
            # Only the performance depends on these, so changing them retrains nothing.
            stated |= mixtures.model_dump(include={"fraction_errors", "fraction_correlation"})
        is_counted = mixtures.is_artificial or mixtures.fractions == "truth"
        needs_observables = not set(training.requested_columns).isdisjoint(OBSERVABLES)
        observables = training.observables if needs_observables else None
        return IndexListConfig(
            index=self._add_job(job, observables),
            stated=FractionsConfig.parse({} if is_pure else stated),
            uses_counted_fractions=is_pure or (is_counted and not training.stated_fractions),
            observables=observables,
        )

    def plan_labelled_test(
        self, sample_names: Sequence[str], observables: ObservableConfig, key: str
    ) -> IndexListConfig:
        """Plan the quark and gluon test jets of the samples that the config's `key` names."""
        pools = []
        for name in dict.fromkeys(sample_names):
            if not get_defined(self._samples, name, key).count_jets("test"):
                raise WeakjetsError(f"{key}: sample {name} has no test jets")
            pools.append(self._build_pool(name, "test", None, None))
        job = MixJobConfig(split="test", pools=tuple(pools), regroup_by_label=True)
        index = self._add_job(job, observables)
        return IndexListConfig(index=index, uses_counted_fractions=True, observables=observables)

    def _plan_pools(
        self,
        mixtures: MixtureSetConfig,
        training: StudyTrainingConfig,
        split: Split,
        required_counts: Sequence[int | None],
    ) -> tuple[PoolConfig, ...]:
        pools = []
        for index, name in enumerate(mixtures.sample_names):
            plan, required = self._samples[name], required_counts[index]
            # The number of jets in a user's files is known only once they are read.
            if plan.count_jets(split) < (1 if plan.sample.files else required or 1):
                raise WeakjetsError(
                    f"trainings.{training.name} needs {required or 'some'} {split} jets of sample "
                    f"{name}, which has {plan.count_jets(split)}; raise its `jets`, or lower the "
                    "training's size"
                )
            if mixtures.is_artificial:
                cut, takes_every_jet = None, plan.sample.process == PURE_PROCESSES[index]
            else:
                cut = mixtures.samples[index].cut
                takes_every_jet = cut is None
            pools.append(self._build_pool(name, split, cut, required if takes_every_jet else None))
        return tuple(pools)

    def _build_pool(
        self, name: str, split: Split, cut: str | None, jet_count: int | None
    ) -> PoolConfig:
        plan = self._samples[name]
        files = plan.list_jets_files(split, jet_count)
        if not plan.sample.files:
            return PoolConfig(sample=name, files=files, cut=cut)
        splitter = SplitterConfig(
            test_fraction=plan.sample.split.test,
            validation_fraction=plan.sample.split.validation,
            seed=self._study.split_seed,
        )
        source = plan.sample.source
        return PoolConfig(
            sample=name,
            files=files,
            splitter=splitter,
            source=source,
            cut=cut,
            columns=self._columns,
        )

    def _add_job(self, job: MixJobConfig, observables: ObservableConfig | None) -> str:
        digest = compute_digest([job, observables])
        index = f"{self._study.output_directory}/mixtures/{job.split}-{digest}.npz"
        if index not in self._jobs:
            plans = {file: self._samples[p.sample] for p in job.pools for file in p.files}
            features = [
                plan.plan_features(file, observables) for file, plan in plans.items() if observables
            ]
            pooled_count = sum(plan.count_jets(job.split) for plan in set(plans.values()))
            self.jet_counts[index] = job.jet_count or pooled_count
            # Trainings reach the shards only through this job. An edge from each training to each
            # shard would take Snakemake minutes to resolve.
            cost = costs.estimate_mix_cost(sum(plan.sizes[file] for file, plan in plans.items()))
            self._jobs[index] = Job("mix", job, (*plans, *features), **cost)
        return index
