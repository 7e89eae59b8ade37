# Quark/gluon taggers from impure samples. Each target below runs the chain up to its stage.
#   snakemake [TARGET] --cores all [--configfile workflow/studies/NAME.yaml]

from snakemake.utils import min_version

min_version("9.27")


configfile: "config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/generate.smk"
include: "workflow/rules/detector.smk"
include: "workflow/rules/cluster.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/mix.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/calibrate.smk"
include: "workflow/rules/evaluate.smk"
include: "workflow/rules/score.smk"
include: "workflow/rules/scale_factors.smk"
include: "workflow/rules/report.smk"


rule report:
    default_target: True
    input:
        PLAN.list_outputs("report", "score", "scale_factors"),


rule generate:
    input:
        PLAN.list_outputs("generate"),


rule detector:
    input:
        PLAN.list_outputs("detector"),


rule cluster:
    input:
        PLAN.list_outputs("cluster", "toy"),


rule features:
    input:
        PLAN.list_outputs("features"),


rule mix:
    input:
        PLAN.list_outputs("mix"),


rule train:
    input:
        PLAN.list_outputs("calibrate"),


rule evaluate:
    input:
        PLAN.list_outputs("evaluate"),


rule score:
    input:
        PLAN.list_outputs("score"),


rule scale_factors:
    input:
        PLAN.list_outputs("scale_factors"),
