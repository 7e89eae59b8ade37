SCORES = PlannedJobs(f"{RESULTS}/scores/{{name}}/{{shard}}.root")


rule score_file:
    """The scores of one of a user's files."""
    input:
        SCORES.inputs,
    output:
        SCORES.output,
    log:
        f"{RESULTS}/logs/score/{{name}}/{{shard}}.log",
    conda:
        "../../envs/training-cpu.yaml"
    resources:
        **SCORES.resources,
    params:
        settings=SCORES.settings,
        code=SCORES.code,
    shell:
        "printf %s {params.settings:q} | weakjets-dispatch stage score - -o {output:q} --log {log:q}"
