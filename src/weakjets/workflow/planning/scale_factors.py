"""The jobs that measure scale factors, one for each entry of a study's `scale_factors`."""

from collections.abc import Mapping

from weakjets.config.scale_factors import ScaleFactorJobConfig
from weakjets.config.study import StudyConfig
from weakjets.errors import WeakjetsError, get_defined
from weakjets.workflow.planning import costs
from weakjets.workflow.planning.jobs import Job
from weakjets.workflow.planning.samples import SamplePlan


def list_scale_factor_columns(study: StudyConfig, sample_name: str) -> list[str]:
    """Return the columns and expressions that the measurements need from a sample's files."""
    columns = []
    for config in study.scale_factors:
        for kind, names in config.sample_names_by_kind.items():
            if sample_name in names:
                columns += config.list_expressions(kind)
                columns += [config.score] if config.score else []
    return columns


def plan_scale_factors(
    study: StudyConfig, samples: Mapping[str, SamplePlan], taggers: Mapping[str, str]
) -> dict[str, Job]:
    """Return each measurement's job by its output; `taggers` has each training's directory."""
    jobs = {}
    for config in study.scale_factors:
        key = f"scale_factors.{config.name}"
        used_samples = {
            name: get_defined(samples, name, f"{key}: sample")
            for names in config.sample_names_by_kind.values()
            for name in names
        }
        for name, plan in used_samples.items():
            if not plan.sizes or plan.sample.distort:
                raise WeakjetsError(
                    f"{key}: sample {name} has no jets, or uses `distort`, which changes only the "
                    "observables of trainings"
                )
        cut_count = max(len(config.region_cuts), 1)
        try:
            config.check_region_counts(
                len(config.data) * cut_count, len(config.simulation) * cut_count
            )
        except WeakjetsError as error:
            raise WeakjetsError(f"{key}: {error}") from None
        tagger = config.training and get_defined(taggers, config.training, f"{key}.training")
        settings = ScaleFactorJobConfig(
            measurement=config,
            tagger=tagger,
            files={name: tuple(plan.sizes) for name, plan in used_samples.items()},
            report=study.report,
        )
        inputs = [path for files in settings.files.values() for path in files]
        inputs += [tagger] if tagger else []
        jet_count = sum(sum(plan.sizes.values()) for plan in used_samples.values())
        # Each variation of the inputs scores the simulation once or twice more.
        cost = costs.estimate_scoring_cost(jet_count * (1 + len(config.variations) // 2))
        cost |= {"seconds": cost["seconds"] + 15, "disk_mb": 2}
        path = f"{study.output_directory}/scale_factors/{config.name}"
        jobs[path] = Job("scale_factors", settings, tuple(inputs), **cost)
    return jobs
