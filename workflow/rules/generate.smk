from functools import partial

from snakemake.settings.types import DeploymentMethod

from weakjets.workflow.planning.programs import check_job_programs

EVENTS = PlannedJobs(STORE / "{sample}/events/{shard}.root")
TOY_JETS = PlannedJobs(STORE / "toy-{key}/jets/{shard}.root")

# With conda, each job gets its programs from its environment. A dry run needs none.
if (
    workflow.is_main_process
    and not workflow.output_settings.dryrun
    and DeploymentMethod.CONDA not in workflow.deployment_settings.deployment_method
):
    try:
        check_job_programs(PLAN.jobs)
    except WeakjetsError as error:
        raise WorkflowError(f"Cannot run the study: {error}") from None


ruleorder: draw_toy_shard > cluster_shard


rule generate_shard:
    """Pythia or Herwig events with a jet that passes the selection."""
    input:
        partial(get_shard_inputs, EVENTS),
    output:
        EVENTS.output,
    log:
        STORE / "{sample}/logs/generate-{shard}.log",
    conda:
        partial(get_generator_environment, EVENTS)
    resources:
        **EVENTS.resources,
    params:
        settings=EVENTS.settings,
    shell:
        "printf %s {params.settings:q} | weakjets stage generate - -o {output:q} --log {log:q}"


rule draw_toy_shard:
    """Jets that are only Gaussian features."""
    input:
        TOY_JETS.inputs,
    output:
        TOY_JETS.output,
    log:
        STORE / "toy-{key}/logs/toy-{shard}.log",
    conda:
        "../../envs/simulation.yaml"
    resources:
        **TOY_JETS.resources,
    params:
        settings=TOY_JETS.settings,
        code=TOY_JETS.code,
    shell:
        "printf %s {params.settings:q} | weakjets stage toy - -o {output:q} --log {log:q}"
