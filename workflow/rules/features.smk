FEATURES = PlannedJobs(STORE / "{sample}/features-{name}/{shard}.root")


rule features_shard:
    """Images and observables."""
    input:
        FEATURES.inputs,
    output:
        FEATURES.output,
    log:
        STORE / "{sample}/logs/features-{name}-{shard}.log",
    conda:
        "../../envs/simulation.yaml"
    resources:
        **FEATURES.resources,
    params:
        settings=FEATURES.settings,
        code=FEATURES.code,
    shell:
        "printf %s {params.settings:q} | weakjets-dispatch stage features - -o {output:q} --log {log:q}"
