SCALE_FACTORS = PlannedJobs(f"{RESULTS}/scale_factors/{{name}}")


rule measure_scale_factors:
    """A tagger's scale factors: the table, the report and the correctionlib file."""
    input:
        SCALE_FACTORS.inputs,
    output:
        directory(SCALE_FACTORS.output),
    log:
        f"{RESULTS}/logs/scale_factors/{{name}}.log",
    conda:
        "../../envs/training-cpu.yaml"
    resources:
        **SCALE_FACTORS.resources,
    params:
        settings=SCALE_FACTORS.settings,
        code=SCALE_FACTORS.code,
    shell:
        "printf %s {params.settings:q} | weakjets stage scale_factors - -o {output:q} --log {log:q}"
