JETS = PlannedJobs(STORE / "{sample}/jets/{shard}.root")


rule cluster_shard:
    """Anti-kt jets with their constituents and labels."""
    input:
        JETS.inputs,
    output:
        JETS.output,
    log:
        STORE / "{sample}/logs/cluster-{shard}.log",
    conda:
        "../../envs/simulation.yaml"
    resources:
        **JETS.resources,
    params:
        settings=JETS.settings,
        code=JETS.code,
    shell:
        "printf %s {params.settings:q} | weakjets-dispatch stage cluster - -o {output:q} --log {log:q}"
