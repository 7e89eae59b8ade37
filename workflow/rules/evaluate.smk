EVALUATION = PlannedJobs(f"{RESULTS}/trainings/{{training}}/evaluation-{{name}}.json")


rule evaluate_tagger:
    """A tagger's results for the report, with its curve on the labelled test jets."""
    input:
        EVALUATION.inputs,
    output:
        EVALUATION.output,
    log:
        f"{RESULTS}/trainings/{{training}}/evaluate-{{name}}.log",
    conda:
        "../../envs/training-cpu.yaml"
    resources:
        **EVALUATION.resources,
    params:
        settings=EVALUATION.settings,
        code=EVALUATION.code,
    shell:
        "printf %s {params.settings:q} | weakjets-dispatch stage evaluate - -o {output:q} --log {log:q}"
