MIXTURES = PlannedJobs(f"{RESULTS}/mixtures/{{name}}.npz")


rule mix_jets:
    """The index lists of one set of mixtures, in one split."""
    input:
        MIXTURES.inputs,
    output:
        MIXTURES.output,
    log:
        f"{RESULTS}/logs/mix-{{name}}.log",
    localrule: True
    conda:
        "../../envs/simulation.yaml"
    resources:
        **MIXTURES.resources,
    params:
        settings=MIXTURES.settings,
        code=MIXTURES.code,
    shell:
        "printf %s {params.settings:q} | weakjets-dispatch stage mix - -o {output:q} --log {log:q}"
