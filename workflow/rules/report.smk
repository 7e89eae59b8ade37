PAGE = PlannedJobs(f"{RESULTS}/report.html")


rule write_report:
    """The tables, the page, and its figures as PDF."""
    input:
        PAGE.inputs,
    output:
        page=report(PAGE.output, category="Results"),
        summary=report(f"{RESULTS}/summary.csv", category="Results"),
        medians=report(f"{RESULTS}/medians.csv", category="Results"),
        figures=report(
            directory(f"{RESULTS}/figures"), patterns=["{figure}.pdf"], category="Figures"
        ),
    log:
        f"{RESULTS}/logs/report.log",
    localrule: True
    conda:
        "../../envs/simulation.yaml"
    resources:
        **PAGE.resources,
    params:
        settings=PAGE.settings,
        code=PAGE.code,
    shell:
        "printf %s {params.settings:q} | weakjets stage report - -o {output.page:q} --log {log:q}"
