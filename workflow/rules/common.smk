# Connects the rules to the study's plan, which holds every job's inputs, settings and cost.

from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod

from weakjets.errors import WeakjetsError
from weakjets.workflow.planning.loading import load_plan, prepare_environment
from weakjets.workflow.scheduler_timer import limit_scheduler_timers

try:
    PLAN = load_plan(config, workflow.overwrite_configfiles, workflow.is_main_process)
except WeakjetsError as error:
    raise WorkflowError(f"Invalid config: {error}") from None
prepare_environment()
limit_scheduler_timers()

STUDY, RESULTS, STORE = PLAN.study, PLAN.study.output_directory, Path(PLAN.study.store)
USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method


def get_held_timeout():
    """Return --htcondor-held-timeout in seconds, or None under any other executor."""
    return getattr(workflow.executor_settings, "held_timeout", None)


def build_periodic_remove(wildcards, attempt):
    """Return the expression that removes a held job, which the plugin leaves in the queue."""
    expression = f"JobStatus == 5 && time() - EnteredCurrentStatus >= {get_held_timeout()}"
    # The plugin encloses every string in quotes; this closes them, leaving `"" == ""`.
    return f'" == "" && {expression} && "" == "'


def restrict_to_htcondor(get_value):
    """Wrap a resource function, so that the resource is unset under any other executor."""

    def get_resource(wildcards, attempt):
        # Snakemake has no executor yet while it parses the rules.
        return None if get_held_timeout() is None else get_value(wildcards, attempt)

    return get_resource


def build_htcondor_resources(get_memory, get_disk, get_minutes):
    """Return the resources that the HTCondor plugin turns into a submit description.

    They are not in the profile, because one --default-resources value replaces its whole block.
    A resource that the user's default resources name is left to them.
    """
    functions = {
        "htcondor_request_mem_mb": get_memory,
        # For $TMPDIR, which holds large trainings' encoded jets and the generators' files.
        "htcondor_request_disk_mb": get_disk,
        "classad_MaxRuntime": lambda wildcards, attempt: 60 * get_minutes(wildcards, attempt),
        "getenv": lambda wildcards, attempt: "true",
        # Take the matched node's domain. With any other, HTCondor would copy the Python
        # executable alone to a scratch directory and run it there.
        "classad_FileSystemDomain": lambda wildcards, attempt: "$$(FileSystemDomain)",
        "htcondor_submit_periodic_remove": build_periodic_remove,
    }
    user_defaults = workflow.resource_settings.default_resources or {}
    return {
        name: restrict_to_htcondor(function)
        for name, function in functions.items()
        if name not in user_defaults.keys()
    }


class PlannedJobs:
    """For a rule with this output, the functions that look its job up in the plan."""

    def __init__(self, output):
        self.output = str(output)

    def job(self, wildcards):
        return PLAN.jobs[self.output.format(**wildcards)]

    def inputs(self, wildcards):
        job = PLAN.jobs.get(self.output.format(**wildcards))
        return job.inputs if job else "(not part of this study)"

    def settings(self, wildcards):
        return self.job(wildcards).json

    def code(self, wildcards):
        return self.job(wildcards).code

    @property
    def resources(self):
        """Under Slurm's names and HTCondor's. Both memory and time grow with each retry."""

        def get_memory(wildcards, attempt):
            return self.job(wildcards).compute_memory_request(attempt)

        def get_disk(wildcards, attempt):
            return self.job(wildcards).compute_disk_request(attempt)

        def get_minutes(wildcards, attempt):
            return self.job(wildcards).compute_time_request(attempt)

        return {
            "mem_mb": get_memory,
            "runtime": get_minutes,
            **build_htcondor_resources(get_memory, get_disk, get_minutes),
        }


wildcard_constraints:
    sample=r"[^/]+",
    shard=r"[^/]+",
    name=r"[^/]+",
    training=r"[^/]+/repeat-\d+",


def get_shard_inputs(planned, wildcards):
    """Give a finished shard an input that cannot exist, so that Snakemake takes it as given.

    It then survives --forceall, and any edit to rules, environments or code.
    """
    if workflow.is_main_process and Path(planned.output.format(**wildcards)).exists():
        return "(already generated)"
    return planned.inputs(wildcards)


def get_generator_environment(planned, wildcards):
    is_herwig = planned.job(wildcards).settings.simulation.generator == "herwig"
    return "../../envs/herwig.yaml" if is_herwig else "../../envs/simulation.yaml"
