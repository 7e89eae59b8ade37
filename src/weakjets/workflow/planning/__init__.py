"""From a study to its jobs and their paths. The Snakefile reads these, so they stay light."""
