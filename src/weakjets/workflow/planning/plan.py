"""Every job of a study, by the path of its output.

A path holds a hash of the settings that decide the file's content, so a changed setting can never
meet a stale file, and changing it back finds the old one.
"""

from weakjets.config.expressions import find_column_names
from weakjets.config.figures import RESULT_COLUMNS
from weakjets.config.study import StudyConfig
from weakjets.config.training import ObservableConfig
from weakjets.errors import get_defined
from weakjets.workflow.planning import costs
from weakjets.workflow.planning.index_lists import IndexListPlanner
from weakjets.workflow.planning.jobs import Job
from weakjets.workflow.planning.samples import SamplePlan
from weakjets.workflow.planning.scale_factors import list_scale_factor_columns, plan_scale_factors
from weakjets.workflow.planning.scores import plan_scores
from weakjets.workflow.planning.trainings import TrainingPlanner


class Plan:
    """The jobs of `study`.

    Attributes:
        jobs: Every job, by the path of its output.
        samples: The plan of each sample, by its name.
        index_lists: The planner of the mix stage.
        rows: For each repeat of each training, the summary's columns that are known beforehand.
    """

    def __init__(self, study: StudyConfig) -> None:
        self.study = study
        self.jobs: dict[str, Job] = {}
        trainings = study.expand_trainings()
        columns = tuple(sorted({name for t, _ in trainings for name in t.requested_columns}))
        self.samples = {
            sample.name: SamplePlan(
                sample, study, self.jobs, (*columns, *self._list_sample_columns(sample.name))
            )
            for sample in study.samples
        }
        self._check_sample_names()
        for sample in self.samples.values():
            for path in sample.sizes:
                sample.plan_features(path, ObservableConfig())
        self.index_lists = IndexListPlanner(study, self.samples, self.jobs, columns)
        planner = TrainingPlanner(study, self.samples, self.index_lists, self.jobs)
        self.rows = [row for point in trainings for row in planner.plan_training(*point)]
        # A later row must not replace the first repeat of the first sweep point.
        taggers = {row["training"]: row["tagger"] for row in reversed(self.rows)}
        for scoring in study.scores:
            self.jobs |= plan_scores(scoring, taggers, study.output_directory)
        self.jobs |= plan_scale_factors(study, self.samples, taggers)
        self._check_figures()
        self._plan_report()

    def list_outputs(self, *stages: str) -> list[str]:
        """Return the output of each job of `stages`."""
        return [path for path, job in self.jobs.items() if job.stage in stages]

    def select_default_jobs(self) -> dict[str, Job]:
        """Return the jobs of the default target: all but the features that no job reads."""
        inputs = {path for job in self.jobs.values() for path in job.inputs}
        return {p: job for p, job in self.jobs.items() if job.stage != "features" or p in inputs}

    def _list_sample_columns(self, sample_name: str) -> list[str]:
        """Return what the mixtures' cuts and the scale factors need from a sample's files."""
        cuts = [p.cut for m in self.study.mixtures for p in m.samples if p.sample == sample_name]
        names = {name for cut in cuts if cut for name in find_column_names(cut)}
        return sorted(names.union(list_scale_factor_columns(self.study, sample_name)))

    def _check_sample_names(self) -> None:
        for mixtures in self.study.mixtures:
            for name in mixtures.sample_names:
                get_defined(self.samples, name, f"mixtures.{mixtures.name}: sample")
        for name in self.study.test:
            get_defined(self.samples, name, "test")

    def _check_figures(self) -> None:
        columns = dict.fromkeys([*RESULT_COLUMNS, *(key for row in self.rows for key in row)])
        trainings = dict.fromkeys(row["training"] for row in self.rows)
        for index, figure in enumerate(self.study.figures):
            for name in figure.columns:
                get_defined(columns, name, f"figures[{index}]: column")
            for name in figure.trainings:
                get_defined(trainings, name, f"figures[{index}].trainings")

    def _plan_report(self) -> None:
        study, shown = self.study, None
        if study.test:
            shown = self.index_lists.plan_labelled_test(study.test, ObservableConfig(), "test")
        samples = {name: list(sample.sizes) for name, sample in self.samples.items()}
        shards = [path for files in samples.values() for path in files]
        inputs = [row["evaluation"] for row in self.rows] + shards
        # Naming what the mixtures point to makes Snakemake rebuild any file that was deleted.
        inputs += [path for index in self.list_outputs("mix") for path in self.jobs[index].inputs]
        inputs += [shown.index] if shown else []
        settings = {
            "config": study.to_dict(),
            "rows": self.rows,
            "samples": samples,
            "shown": shown,
            "published": [figure.read_published_rows() for figure in study.figures],
        }
        cost = costs.estimate_report_cost(len(self.rows), len(shards))
        job = Job("report", settings, tuple(dict.fromkeys(inputs)), **cost)
        self.jobs[f"{study.output_directory}/report.html"] = job
