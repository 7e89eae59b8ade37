"""`wj.fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from weakjets.aliases import PathLike
from weakjets.config.base import Split
from weakjets.config.fit import FitConfig, TaggerConfig, inherit_settings
from weakjets.config.selection import SelectionConfig
from weakjets.config.sources import SourceConfig
from weakjets.config.training import OBSERVABLES
from weakjets.errors import WeakjetsError
from weakjets.evaluation.columns import CONTEXT_COLUMNS
from weakjets.io.provenance import Provenance
from weakjets.io.readers.chunks import ReadRequest
from weakjets.mixtures.duplicates import remove_copies
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.mixtures.splitting import EventSplitter, MixtureSplits
from weakjets.samples.loading import describe_reading, load_samples
from weakjets.samples.sample import Sample
from weakjets.tagger.fitting import FitTask, fit_tagger
from weakjets.tagger.pretrained import locate_initial_tagger
from weakjets.tagger.tagger import Tagger, load


def fit(
    samples: Any,
    fractions: Any = None,
    *,
    validation: Any = None,
    initial_tagger: Tagger | PathLike | None = None,
    simulation: Any = None,
    **settings: Any,
) -> Tagger:
    """Train a tagger on two or more mixtures, with no labels.

    Args:
        samples: A list with one sample for each mixture, or a dict from names to samples. A sample
            is an awkward array of jets, a dict of columns, a data frame, or the location of files,
            whose constituents then need not fit in memory. A `weight` column weights the jets, and
            `run`, `lumi` and `event` keep an event's jets in one split.
        fractions: The mixtures' quark fractions: one each, or one for each of `pt_bins`. Leave
            them out if they are unknown, and put the most quark-rich sample first.
        validation: What early stopping watches: `"mixtures"`, `"truth"`, or (sample, fraction)
            pairs of further jets.
        initial_tagger: A tagger to continue from, its directory, or `"pretrained"`. Its model and
            inputs carry over, and its training events stay excluded from every measurement.
        simulation: One labelled sample for each of `samples`, from the same region. The tagger
            trains on them first, and takes the fractions from them if none are given.
        **settings: The other fields of `FitConfig`; for locations, also those of `SourceConfig`
            and `SelectionConfig`.

    Raises:
        TrainingFailed: If the training diverges, or a guard refuses the mixtures.
        WeakjetsError: For any other bad input.
    """
    source = SourceConfig.parse(SourceConfig.pop_settings(settings))
    selection = SelectionConfig.parse(SelectionConfig.pop_settings(settings))
    pairs = [] if validation is None or isinstance(validation, str) else list(validation)
    if isinstance(validation, str):
        settings["validation"] = validation
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise WeakjetsError("validation must be 'mixtures', 'truth' or (sample, fraction) pairs")
    config, parent = resolve_config(settings | {"fractions": fractions}, initial_tagger)
    request = build_training_request(config, source, selection)
    data = load_samples(samples, request)
    regions = () if simulation is None else load_samples(simulation, request, "simulation")
    return fit_samples(data, config, request, pairs, parent, regions)


def resolve_config(
    settings: Mapping[str, Any], initial_tagger: Tagger | PathLike | None
) -> tuple[FitConfig, Tagger | None]:
    """Return the validated `settings`, with those of `initial_tagger`, and that tagger."""
    if initial_tagger is None:
        return FitConfig.parse(settings), None
    parent = (
        initial_tagger
        if isinstance(initial_tagger, Tagger)
        else load(locate_initial_tagger(initial_tagger))
    )
    return FitConfig.parse(inherit_settings(settings, parent.config.to_dict())), parent


def build_training_request(
    config: TaggerConfig, source: SourceConfig, selection: SelectionConfig
) -> ReadRequest:
    """Return the request for what a training with `config` and its guards read from files."""
    needs_constituents = config.check_order or {*config.feature_names, *config.decorrelate} & set(
        OBSERVABLES
    )
    optional = None if needs_constituents else False
    return ReadRequest(
        source,
        selection,
        constituents=optional if config.takes_columns else True,
        features=config.requested_columns,
        optional_columns=CONTEXT_COLUMNS,
    )


def fit_samples(
    samples: Sequence[Sample],
    config: FitConfig,
    request: ReadRequest,
    validation_pairs: Sequence[Sequence[Any]] = (),
    initial_tagger: Tagger | None = None,
    simulation: Sequence[Sample] = (),
) -> Tagger:
    """Split the loaded `samples`, and train on them; see `fit`."""
    distinct = [remove_copies(sample, config.feature_names) for sample in samples]
    mixtures = MixtureSet.from_config(distinct, config)
    splitter = EventSplitter.from_config(config, sum(mixtures.jet_counts))
    simulation_splits = _split_simulation(simulation, config, len(samples)) if simulation else None
    if config.fold_count:
        splitter = replace(splitter, test_fraction=0.0)
    if validation_pairs:
        splitter = replace(splitter, validation_fraction=0.0)
    splits = splitter.split_mixtures(mixtures)
    if validation_pairs:
        sources, fractions = zip(*validation_pairs, strict=True)
        stated = QuarkFractions.parse(fractions, len(sources), config.pt_bins)
        validation = MixtureSet(tuple(load_samples(sources, request, "validation")), stated)
        splits = {"train": splits.pop("train"), "validation": validation, **splits}
    provenance = Provenance.record(
        config.to_dict() | describe_reading(request),
        [sample.files for sample in (*samples, *simulation)],
    )
    separate_splits: list[Split] = ["validation"] if validation_pairs else []
    task = FitTask(
        splits,
        config.extract(TaggerConfig),
        config.seed,
        provenance,
        initial_tagger,
        simulation_splits,
        separate_splits,
    )
    return fit_tagger(task)


def _split_simulation(
    regions: Sequence[Sample], config: FitConfig, mixture_count: int
) -> MixtureSplits:
    if len(regions) != mixture_count:
        raise WeakjetsError(
            f"simulation has {len(regions)} samples, but there are {mixture_count} mixtures; give "
            "the same regions in both"
        )
    distinct = tuple(remove_copies(region, config.feature_names) for region in regions)
    mixtures = MixtureSet(distinct, QuarkFractions.parse(None, len(regions), config.pt_bins))
    return EventSplitter.from_config(config, sum(mixtures.jet_counts)).split_mixtures(mixtures)
