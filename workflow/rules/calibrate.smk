CALIBRATED = PlannedJobs(f"{RESULTS}/trainings/{{training}}/tagger")


rule calibrate_tagger:
    """The complete tagger: a trained network with its label-free performance."""
    input:
        CALIBRATED.inputs,
    output:
        directory(CALIBRATED.output),
    log:
        f"{RESULTS}/trainings/{{training}}/calibrate.log",
    conda:
        "../../envs/training-cpu.yaml"
    resources:
        **CALIBRATED.resources,
    params:
        settings=CALIBRATED.settings,
        code=CALIBRATED.code,
    shell:
        "printf %s {params.settings:q} | weakjets-dispatch stage calibrate - -o {output:q} --log {log:q}"
