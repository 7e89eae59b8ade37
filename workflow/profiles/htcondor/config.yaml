# snakemake --profile workflow/profiles/htcondor
# For pools whose nodes share the working directory. The rules request memory, disk, time and GPUs,
# and pass on the environment. Add your site's settings here, such as
#   default-resources: {classad_AccountingGroup: "'group_physics'"}
executor: htcondor
jobs: 500
local-cores: 2
retries: 2
keep-going: true
rerun-incomplete: true
latency-wait: 60
# Retry a held job at once, with more memory. The plugin's default is to wait for 4 hours.
htcondor-held-timeout: 0
