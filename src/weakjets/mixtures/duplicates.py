"""Jets and events that occur twice, which would leak from training into the measurement."""

import warnings
from collections.abc import Collection, Sequence

import numpy as np

from weakjets.config.base import Split
from weakjets.errors import WeakjetsError, WeakjetsWarning
from weakjets.jets import identity
from weakjets.jets.kinematics import Array
from weakjets.mixtures.splitting import MixtureSplits, list_samples
from weakjets.samples import content
from weakjets.samples.sample import Sample

# More equal rows than this are a placeholder value, and not copies of one jet.
MAX_COPIES = 100


def remove_copies(sample: Sample, feature_columns: Sequence[str]) -> Sample:
    """Return `sample` with only the first copy of each jet, as from overlapping files.

    This comes before the splitting, which would scatter the copies of jets without event numbers.
    """
    if len(content.list_direction_columns([sample])) < 2:
        sample = content.add_constituent_columns(sample)
    originals = _find_originals([sample], content.list_content_columns([sample], feature_columns))
    is_first = originals == np.arange(len(sample))
    if is_first.all():
        return sample
    message = f"{(~is_first).sum()} jets of {sample.name} are copies of others, and are left out"
    warnings.warn(message, WeakjetsWarning, stacklevel=2)
    return sample.select(is_first, "no copy of another jet")


def find_duplicates(
    splits: MixtureSplits, feature_columns: Sequence[str], separate_splits: Collection[Split] = ()
) -> list[Array]:
    """Return, for each sample of each split in turn, a mask of the jets that occurred earlier.

    A jet counts if it is a copy of an earlier one, or if its event is in an earlier split.

    Raises:
        WeakjetsError: If two mixtures of one split share jets, or if one of the
            `separate_splits`, which the user supplied as samples of their own, shares any.
    """
    samples = list_samples(splits)
    split_names = np.array([split for split, m in splits.items() for _ in m.samples])
    sample_indices = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
    originals = _find_originals(samples, content.list_content_columns(samples, feature_columns))
    is_copy = originals != np.arange(len(originals))

    pairs = np.stack([sample_indices[originals[is_copy]], sample_indices[is_copy]], axis=1)
    for (first, second), count in zip(*np.unique(pairs, axis=0, return_counts=True), strict=True):
        involved = {split_names[first], split_names[second]}
        if first != second and (len(involved) == 1 or involved & set(separate_splits)):
            raise WeakjetsError(
                f"the same jets are in {samples[first].name} and {samples[second].name} "
                f"({count} of them in the {split_names[second]} split); each jet may be used "
                "only once"
            )
    masks = np.split(is_copy, np.cumsum([len(sample) for sample in samples])[:-1])
    return [a | b for a, b in zip(masks, _find_events_of_earlier_splits(splits), strict=True)]


def _find_originals(samples: Sequence[Sample], names: Sequence[str]) -> Array:
    """Return, for the jets of all `samples` end to end, the index of each one's first copy."""
    jet_count = sum(map(len, samples))
    own_indices = np.arange(jet_count)
    if not names:
        return own_indices
    hashes = [content.hash_content([sample.columns[name] for name in names]) for sample in samples]
    ordered = np.sort(np.concatenate(hashes))
    if (ordered[1:] != ordered[:-1]).all():
        return own_indices
    false_match_rate = jet_count * content.estimate_collision_rate(samples, names)
    if false_match_rate > content.MAX_FALSE_MATCH_RATE:
        return _find_repeated_samples(hashes)
    _, first, inverse, counts = np.unique(np.concatenate(hashes), True, True, True)
    # Rows with a missing value agree in fewer columns than the estimate assumes.
    is_complete = np.concatenate(
        [np.all([np.isfinite(sample.columns[name]) for name in names], 0) for sample in samples]
    )
    originals = np.where(is_complete & (counts[inverse] <= MAX_COPIES), first[inverse], own_indices)
    expected = false_match_rate * jet_count
    is_significant = (originals != own_indices).sum() > 2 * expected + 5 * np.sqrt(expected)
    return originals if is_significant else own_indices


def _find_repeated_samples(hashes: Sequence[Array]) -> Array:
    """Coarse columns agree by chance in single jets, but not in every row of a sample."""
    starts: dict[bytes, int] = {}
    originals, offset = [], 0
    for sample_hashes in hashes:
        start = starts.setdefault(sample_hashes.tobytes(), offset)
        has_variety = len(np.unique(sample_hashes)) > 2
        originals.append((start if has_variety else offset) + np.arange(len(sample_hashes)))
        offset += len(sample_hashes)
    return np.concatenate(originals)


def _find_events_of_earlier_splits(splits: MixtureSplits) -> list[Array]:
    masks, earlier = [], np.zeros(0, np.uint64)
    for mixtures in splits.values():
        current = []
        for sample in mixtures.samples:
            scopes = sample.columns["event_scope"]
            keys = identity.hash_columns([sample.event_ids, scopes])
            is_certain = ~np.isin(scopes, (identity.UNKNOWN_SCOPE, identity.POSITIONAL_SCOPE))
            masks.append(is_certain & identity.find_in_sorted(keys, earlier))
            current.append(keys[is_certain])
        earlier = np.sort(np.concatenate([earlier, *current]))
    return masks
