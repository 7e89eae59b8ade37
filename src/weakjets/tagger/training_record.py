"""What a tagger records about its training jets."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from weakjets.jets.constituent_checks import count_particle_classes
from weakjets.jets.constituents import Constituents
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.samples.inputs import TaggerInputs

RANGE_QUANTILES = (0.0005, 0.9995)
CLASS_COUNT_JETS = 2000  # per mixture


def measure_ranges(mixtures: MixtureSet, columns: Sequence[str]) -> dict[str, list[float]]:
    """Return the range that holds nearly all jets, in `pt` and in each of `columns`."""
    return {
        name: np.quantile(np.concatenate(mixtures.get_column(name)), RANGE_QUANTILES).tolist()
        for name in filter(mixtures.has_column, ("pt", *columns))
    }


def measure_particle_classes(mixtures: MixtureSet, inputs: TaggerInputs) -> dict[str, float]:
    """Return the fractions of the classes that matter to the tagger and that the jets tell."""
    if not inputs.reads_constituents or inputs.config.tracks_only:
        return {}
    counts: Counter[str] = Counter()
    known_classes, total = [], 0
    for sample in mixtures.samples:
        for jets in sample.thin(len(sample) // CLASS_COUNT_JETS + 1).iterate_blocks():
            particles = Constituents(jets)
            block_counts = count_particle_classes(particles)
            counts.update(block_counts)
            known_classes.append(set(block_counts))
            total += len(particles.pt)
    common = set.intersection(*known_classes)
    if inputs.config.observables.hadrons_only:
        common &= {"charged_hadron", "neutral_hadron"}
    return {name: count / total for name, count in counts.items() if name in common}
