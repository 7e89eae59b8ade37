"""The Python side of the Snakemake workflow: job planning and the stages that jobs run."""
