"""Recognising the events that a tagger was trained on, so that no measurement includes them."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import awkward as ak
import numpy as np
import scipy

from weakjets.errors import WeakjetsError
from weakjets.jets import identity
from weakjets.jets.kinematics import Array
from weakjets.progress import log
from weakjets.samples import content
from weakjets.samples.sample import Sample

FOLD_COLUMN = "training_fold"
MAX_WITNESS_COUNT = 20_000
# With fewer witnesses, a test of their correlation could miss that the events are the same.
MIN_WITNESS_COUNT = 100
MIN_CORRELATION_SIGNIFICANCE = 4.0
# Format 1 identified jets that have no per-jet columns by the sums of these constituent fields.
FORMAT_1_SUMS = {"format_1_pt_sum": "pt", "format_1_rapidity_sum": "rapidity"}


@dataclass(frozen=True, eq=False)
class ContentKey:
    """The hashes of the training jets in some columns.

    Attributes:
        columns: The columns that are hashed together.
        hashes: The sorted hashes.
        false_match_rate: The probability that a new jet has one of them.
        folds: The fold of each hash's jet, for a tagger with folds; else empty.
    """

    columns: tuple[str, ...]
    hashes: Array
    false_match_rate: float
    folds: Array = field(default_factory=lambda: np.zeros(0, np.uint8))

    @property
    def depends_on_energy_scale(self) -> bool:
        """Whether a new jet energy scale would change the hashes."""
        return any(map(_depends_on_energy_scale, self.columns))


@dataclass(frozen=True, eq=False)
class TrainingEvents:
    """Hashes of the events and jets that entered a training or its early stopping.

    Attributes:
        event_ids: The sorted ids of the events that have an identity.
        scopes: The scopes of those ids.
        has_all_ids: False if some jets had no identity, as for arrays without event numbers.
        keys: Content keys, the most precise first.
        witness_ids: A sorted subset of `event_ids`.
        witness_ranks: For each content column, the quantile of one jet of each witness event.
            Correlation with them tells the same events from others that reuse their numbers.
        is_format_1: Whether only exact copies of the jets are known.
        is_ids_only: Whether the content was left out, so that jets without ids count as new.
    """

    event_ids: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    scopes: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    has_all_ids: bool = False
    keys: tuple[ContentKey, ...] = ()
    witness_ids: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    witness_ranks: dict[str, Array] = field(default_factory=dict)
    is_format_1: bool = False
    is_ids_only: bool = False

    @classmethod
    def from_samples(cls, samples: Sequence[Sample], input_columns: Sequence[str]) -> Self:
        """Record `samples`, with their `FOLD_COLUMN` if they have one.

        `input_columns` are those that any jet to be scored will have.
        """
        scopes = np.concatenate([sample.columns["event_scope"] for sample in samples])
        rows = np.flatnonzero(scopes != identity.POSITIONAL_SCOPE)
        all_ids = np.concatenate([sample.event_ids for sample in samples])
        event_ids, first_rows = np.unique(all_ids[rows], return_index=True)
        witness_rows = rows[first_rows[:MAX_WITNESS_COUNT]]
        witness_ranks = {}
        for name in content.list_content_columns(samples, input_columns):
            values = np.concatenate([sample.columns[name] for sample in samples])[witness_rows]
            witness_ranks[name] = (255 * scipy.stats.rankdata(values) / max(len(values), 1)).astype(
                np.uint8
            )
        return cls(
            event_ids=event_ids,
            scopes=np.unique(scopes[rows]),
            has_all_ids=len(rows) == len(scopes),
            keys=_build_keys(samples, input_columns),
            witness_ids=event_ids[:MAX_WITNESS_COUNT],
            witness_ranks=witness_ranks,
        )

    @classmethod
    def from_format_1(cls, columns: Sequence[str] | None, seen_file: bytes) -> Self:
        """Convert format 1's `fingerprint_columns` and `seen.npy`."""
        hashes = np.load(io.BytesIO(seen_file))
        keys = () if columns is None else (ContentKey(tuple(columns or FORMAT_1_SUMS), hashes, 0),)
        return cls(keys=keys, is_format_1=True)

    def drop_content(self) -> Self:
        """Return the much smaller record of only the event ids."""
        return type(self)(self.event_ids, self.scopes, self.has_all_ids, is_ids_only=True)

    def serialize(self) -> bytes:
        """Return the content of an `.npz` file of plain arrays."""
        description = {
            "has_all_ids": self.has_all_ids,
            "is_format_1": self.is_format_1,
            "is_ids_only": self.is_ids_only,
            "keys": [[key.columns, key.false_match_rate] for key in self.keys],
            "witness_columns": list(self.witness_ranks),
        }
        arrays = {f"key_{index}": key.hashes for index, key in enumerate(self.keys)}
        arrays |= {f"folds_{index}": key.folds for index, key in enumerate(self.keys)}
        arrays |= {f"ranks_{i}": ranks for i, ranks in enumerate(self.witness_ranks.values())}
        arrays |= {"event_ids": self.event_ids, "scopes": self.scopes}
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, description=json.dumps(description), **arrays)
        return buffer.getvalue()

    @classmethod
    def deserialize(cls, file_content: bytes) -> Self:
        """Return the record that `serialize` stored."""
        with np.load(io.BytesIO(file_content)) as arrays:
            description = json.loads(str(arrays["description"]))
            event_ids = arrays["event_ids"]
            return cls(
                event_ids=event_ids,
                scopes=arrays["scopes"],
                has_all_ids=description["has_all_ids"],
                keys=tuple(
                    ContentKey(
                        tuple(columns), arrays[f"key_{index}"], rate, arrays[f"folds_{index}"]
                    )
                    for index, (columns, rate) in enumerate(description["keys"])
                ),
                witness_ids=event_ids[:MAX_WITNESS_COUNT],
                witness_ranks={
                    name: arrays[f"ranks_{index}"]
                    for index, name in enumerate(description["witness_columns"])
                },
                is_format_1=description["is_format_1"],
                is_ids_only=description.get("is_ids_only", False),
            )

    def find_jets(self, sample: Sample) -> Array:
        """Return a mask of the jets in `sample` whose event the tagger has seen.

        Raises:
            WeakjetsError: If neither identities nor content can tell training jets from new ones.
        """
        sample = self._add_key_columns(sample)
        keys = [key for key in self.keys if set(key.columns) <= sample.columns.keys()]
        is_copy = _match_content(sample, keys)
        scopes = sample.columns["event_scope"]
        has_ids = self.has_all_ids and (scopes != identity.POSITIONAL_SCOPE).all()
        if len(sample) and not has_ids and not self.is_ids_only:
            self._check_content_suffices(sample, keys, is_copy)

        events = identity.hash_columns([sample.event_ids, scopes])
        is_seen = identity.find_in_sorted(events, np.sort(events[is_copy]))
        has_known_id = identity.find_in_sorted(sample.event_ids, self.event_ids)
        certain_scopes = np.setdiff1d([*self.scopes, np.uint64(0)], [identity.UNKNOWN_SCOPE])
        is_seen |= has_known_id & np.isin(scopes, certain_scopes.astype(np.uint64))
        is_ambiguous = has_known_id & ~is_seen
        if is_ambiguous.any() and not self._has_other_content(sample.select(is_ambiguous)):
            is_seen |= is_ambiguous
        return is_seen

    def look_up_folds(self, sample: Sample) -> Array:
        """Return the fold of each jet that is a copy of a training jet, and -1 for the others."""
        sample, folds = self._add_key_columns(sample), np.full(len(sample), -1)
        for key in reversed(self.keys):
            if set(key.columns) <= sample.columns.keys():
                hashes = content.hash_content([sample.columns[name] for name in key.columns])
                rows = np.searchsorted(key.hashes, hashes).clip(max=len(key.hashes) - 1)
                folds = np.where(key.hashes[rows] == hashes, key.folds[rows], folds)
        return folds

    def _add_key_columns(self, sample: Sample) -> Sample:
        def sum_fields(jets: ak.Array) -> dict[str, Array]:
            sums = {n: ak.sum(jets["constituents", f], axis=1) for n, f in FORMAT_1_SUMS.items()}
            return {name: np.asarray(values) for name, values in sums.items()}

        if sample.has_constituents and any(set(k.columns) & set(FORMAT_1_SUMS) for k in self.keys):
            return sample.assign_block_columns(sum_fields)
        return content.add_constituent_columns(sample)

    def _check_content_suffices(
        self, sample: Sample, keys: Sequence[ContentKey], is_copy: Array
    ) -> None:
        if not all(key.depends_on_energy_scale for key in keys):
            return
        chance_count = min((key.false_match_rate for key in keys), default=0) * len(sample)
        if _exceeds_chance(int(is_copy.sum()), chance_count):
            return
        if keys and self.is_format_1:
            log.warning(
                "a tagger of format 1 recognises its training jets only if %s are unchanged",
                ", ".join(keys[0].columns),
            )
            return
        if self.has_all_ids:
            advice = "Read them with read_jets, or keep their `event` column"
        elif self.keys and not keys:
            advice = f"Supply the columns {', '.join(self.keys[0].columns)}"
        else:
            advice = "Train the tagger again on jets that have an `event` column, or from files"
        raise WeakjetsError(
            f"cannot tell whether the tagger was trained on the jets of {sample.name}: there are "
            "no event numbers to compare, and no fine-grained columns that a new energy scale "
            f"would leave unchanged. {advice}"
        )

    def _has_other_content(self, sample: Sample) -> bool:
        """Return whether the jets, whose event numbers are known, demonstrably only reuse them."""
        witnesses = sample.select(identity.find_in_sorted(sample.event_ids, self.witness_ids))
        names = [name for name in self.witness_ranks if name in sample.columns]
        if len(witnesses) < MIN_WITNESS_COUNT or not names:
            return False
        rows = np.searchsorted(self.witness_ids, witnesses.event_ids)
        for name in names:
            ranks = scipy.stats.rankdata(np.nan_to_num(witnesses.columns[name]))
            stored = self.witness_ranks[name][rows]
            products = (ranks - ranks.mean()) * (stored - stored.mean())
            if products.sum() > MIN_CORRELATION_SIGNIFICANCE * np.linalg.norm(products):
                return False
        log.info("%d jets of %s only reuse numbers of training events", len(sample), sample.name)
        return True


def _depends_on_energy_scale(name: str) -> bool:
    return content.is_momentum_name(name) or name.lower().endswith(("mass", "energy"))


def _build_keys(samples: Sequence[Sample], input_columns: Sequence[str]) -> tuple[ContentKey, ...]:
    """Return keys such that one survives a dropped column, and one a new energy scale."""
    inputs = [name for name in input_columns if not _depends_on_energy_scale(name)]
    direction = content.list_direction_columns(samples)
    jet_count = sum(map(len, samples))
    keys: list[ContentKey] = []
    for names in (
        direction,
        inputs,
        [*inputs, *direction[:1]],
        [*inputs, *direction],
        [*input_columns, "pt"],
    ):
        columns = content.list_common_columns(samples, names)
        is_redundant = any(
            set(key.columns) <= set(columns) and key.false_match_rate * jet_count < 0.01
            for key in keys
        )
        if not columns or is_redundant or any(key.columns == tuple(columns) for key in keys):
            continue
        rate = jet_count * content.estimate_collision_rate(samples, columns)
        if rate <= content.MAX_FALSE_MATCH_RATE:
            keys.append(_build_key(samples, columns, rate))
    return tuple(sorted(keys, key=lambda key: key.false_match_rate))


def _build_key(samples: Sequence[Sample], columns: Sequence[str], rate: float) -> ContentKey:
    hashes = np.concatenate(
        [content.hash_content([s.columns[n] for n in columns]) for s in samples]
    )
    if FOLD_COLUMN not in samples[0].columns:
        return ContentKey(tuple(columns), np.sort(hashes), rate)
    order = np.argsort(hashes)
    folds = np.concatenate([sample.columns[FOLD_COLUMN] for sample in samples])
    return ContentKey(tuple(columns), hashes[order], rate, folds[order])


def _match_content(sample: Sample, keys: Sequence[ContentKey]) -> Array:
    """Return a mask of the copies of training jets; a less precise key must exceed chance."""
    is_copy = np.zeros(len(sample), bool)
    for key in keys:
        hashes = content.hash_content([sample.columns[name] for name in key.columns])
        matches = identity.find_in_sorted(hashes, key.hashes) & ~is_copy
        if key is keys[0] or _exceeds_chance(matches.sum(), key.false_match_rate * len(sample)):
            is_copy |= matches
    return is_copy


def _exceeds_chance(count: int, expected_count: float) -> bool:
    return bool(count > 2 * expected_count + 5 * np.sqrt(expected_count))
