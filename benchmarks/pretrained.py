"""Copies the tagger of the study `pretrained` into the package. Run it after that study."""

from dataclasses import replace
from pathlib import Path

import weakjets as wj
from weakjets.tagger.pretrained import PRETRAINED_DIRECTORY
from weakjets.workflow.planning.loading import load_plan, merge_config_files

STUDY = Path("workflow/studies/pretrained.yaml")


def main():
    [row] = load_plan(merge_config_files([STUDY])).rows
    tagger = wj.load(row["tagger"])
    # The paths of the study's files mean nothing to a user.
    provenance = replace(
        tagger.info.provenance, command=f"snakemake --configfile {STUDY}", files=[]
    )
    replace(
        tagger,
        info=replace(tagger.info, provenance=provenance),
        training_events=tagger.training_events.drop_content(),
    ).save(PRETRAINED_DIRECTORY, overwrite=True, report=False)


if __name__ == "__main__":
    main()
