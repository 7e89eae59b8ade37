"""The settings of single jobs: what the workflow hands to each command."""

import itertools
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, Field

from weakjets.config.base import (
    BaseConfig,
    Positive,
    Seed,
    ShardSize,
    Split,
)
from weakjets.config.fit import TaggerConfig
from weakjets.config.mixtures import FractionsConfig
from weakjets.config.scoring import ScoringConfig
from weakjets.config.sources import SourceConfig
from weakjets.config.training import OBSERVABLES, TRUTH_COLUMNS, ObservableConfig
from weakjets.errors import format_nearest_names


class ToyFeatureConfig(BaseConfig):
    """One feature of a toy: its (mean, width) in each class."""

    quark: tuple[float, Positive]
    gluon: tuple[float, Positive]


def _check_observable(name: str) -> str:
    if name not in OBSERVABLES:
        raise ValueError(f"not an observable; nearest: {format_nearest_names(name, OBSERVABLES)}")
    return name


def _check_toy_column(name: str) -> str:
    reserved: tuple[str, ...] = (
        *TRUTH_COLUMNS,
        "run",
        "event",
        "lumi",
        "entry",
        "weight",
        "sound",
        "constituents",
    )
    reserved += ("event_id", "event_scope")
    if (
        not (name.isascii() and name.isidentifier())
        or name in reserved
        or name.startswith("cached_")
    ):
        raise ValueError("expected a name of letters, digits and _ that has no other meaning")
    return name


Toy = dict[Annotated[str, AfterValidator(_check_toy_column)], ToyFeatureConfig]
# Factors on the observables of gluon jets.
Distortion = dict[
    Annotated[str, AfterValidator(_check_observable)], Annotated[float, Field(gt=0, le=10)]
]


class ToyJobConfig(BaseConfig):
    """One shard of a toy sample."""

    toy: Toy
    jets: ShardSize
    seed: Seed
    split: Split
    shard: int


class FeaturesJobConfig(BaseConfig):
    """The images and observables of the jets file `path`."""

    path: str
    observables: ObservableConfig = ObservableConfig()
    distort: Distortion = {}


class SplitterConfig(BaseConfig):
    """The arguments of the `EventSplitter` for files that hold all splits."""

    test_fraction: float
    validation_fraction: float
    seed: int


class PoolConfig(BaseConfig):
    """The jets that a mixture draws from.

    Attributes:
        sample: The name of the study's sample.
        files: Its jets files.
        splitter: For users' files, how their events are divided between the splits.
        source: For users' files, how they were read.
        cut: The condition that the jets must meet.
        columns: For users' files, the features that help to recognise copies of a jet.
    """

    sample: str
    files: tuple[str, ...]
    splitter: SplitterConfig | None = None
    source: SourceConfig | None = None
    cut: str | None = None
    columns: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The name of these jets in messages and reports."""
        return f"{self.sample}, {self.cut}" if self.cut else self.sample


class MixJobConfig(BaseConfig):
    """One index list.

    Attributes:
        split: The split that the jets come from.
        pools: With `fractions`, a quark source and a gluon source. Otherwise one per mixture.
        fractions: The quark fraction of each artificial mixture.
        sizes: The mixtures' relative sizes. If empty, each pool is taken whole.
        jet_count: The number of jets in all mixtures; as many as possible if None.
        regroup_by_label: Whether the result is the quark jets and the gluon jets of the mixtures.
    """

    split: Split
    pools: tuple[PoolConfig, ...]
    fractions: tuple[float, ...] | None = None
    sizes: tuple[float, ...] = ()
    jet_count: int | None = None
    regroup_by_label: bool = False


class IndexListConfig(BaseConfig):
    """An index list, and how to take its mixtures.

    Attributes:
        index: The path of the list.
        stated: The fractions that the tagger is told.
        uses_counted_fractions: Whether those that mixing counted from labels replace them.
        observables: Which features files to read beside the jets; None reads none.
    """

    index: str
    stated: FractionsConfig = FractionsConfig()
    uses_counted_fractions: bool = False
    observables: ObservableConfig | None = None


class TrainJobConfig(BaseConfig):
    """One or more repeats of one training.

    Attributes:
        config: The tagger's settings.
        splits: The index lists of the `train` and `validation` splits.
        seed: The seed of the repeat that is saved in the job's output directory.
        further_seeds: The seeds of more repeats, by the subdirectory that each is saved in.
        initial_tagger: The directory of the tagger to continue from.
        simulation: The index lists of the labelled regions to train on first.
    """

    config: TaggerConfig
    splits: dict[Split, IndexListConfig]
    seed: int
    further_seeds: dict[str, int] = {}
    initial_tagger: str | None = None
    simulation: dict[Split, IndexListConfig] = {}


class CalibrateJobConfig(BaseConfig):
    """The label-free performance of the trained `network`, if `splits` has a `test` split."""

    network: str
    splits: dict[Split, IndexListConfig]


class EvaluateJobConfig(BaseConfig):
    """The results of one tagger, on the `labelled` test jets if there are any."""

    tagger: str
    labelled: IndexListConfig | None


class ScoreJobConfig(BaseConfig):
    """The scores of one file. `input_digest` changes with the file, so that the job reruns."""

    tagger: str
    file: str
    source: SourceConfig
    scoring: ScoringConfig
    input_digest: str


def get_features_path(jets: str, observables: ObservableConfig) -> str:
    """Return the path of the features file that belongs to the jets file `jets`."""
    directory, _, name = jets.rpartition("/jets/")
    return f"{directory}/features-{observables.key}/{name}"


def compute_mixture_counts(
    jets: int, sizes: Sequence[float], fractions: Sequence[float] | None
) -> list[list[int]]:
    """Return how many jets each mixture takes from each pool."""
    ends = [round(jets * total / sum(sizes)) for total in itertools.accumulate(sizes, initial=0.0)]
    totals = [b - a for a, b in itertools.pairwise(ends)]
    if fractions is None:
        return [
            [n if pool == own else 0 for pool in range(len(totals))] for own, n in enumerate(totals)
        ]
    return [[round(f * n), n - round(f * n)] for f, n in zip(fractions, totals, strict=True)]
