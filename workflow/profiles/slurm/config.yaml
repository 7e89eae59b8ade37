# snakemake --profile workflow/profiles/slurm
# The rules request memory, time and GPUs. Add your site's names here, such as
#   default-resources: {slurm_account: physics, slurm_partition: cpu}
#   set-resources: {train_tagger: {slurm_partition: gpu}}
executor: slurm
jobs: 500
cores: 8 # the most that one group of short jobs requests
local-cores: 2
retries: 2
keep-going: true
rerun-incomplete: true
latency-wait: 60
groups: {cluster_shard: jets, features_shard: jets, calibrate_tagger: evaluations, evaluate_tagger: evaluations}
group-components: {jets: 8, evaluations: 8}
