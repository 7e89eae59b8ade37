RECONSTRUCTED_EVENTS = PlannedJobs(STORE / "{sample}/detector/{shard}.root")


rule simulate_detector_shard:
    """Delphes's particle-flow candidates, for the events whose reconstructed jets pass."""
    input:
        partial(get_shard_inputs, RECONSTRUCTED_EVENTS),
    output:
        RECONSTRUCTED_EVENTS.output,
    log:
        STORE / "{sample}/logs/detector-{shard}.log",
    conda:
        "../../envs/delphes.yaml"
    resources:
        **RECONSTRUCTED_EVENTS.resources,
    params:
        settings=RECONSTRUCTED_EVENTS.settings,
    shell:
        "printf %s {params.settings:q} | weakjets stage detector - -o {output:q} --log {log:q}"
