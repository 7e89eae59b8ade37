"""Event identities: 64-bit ids that are equal for the jets of one event."""

from collections.abc import Mapping, Sequence

import numpy as np

from weakjets.jets.kinematics import Array

# An `event_id` is unique within its `event_scope`. Any other value of the scope is a file's hash.
GLOBAL_SCOPE = 0  # unique everywhere
UNKNOWN_SCOPE = 1  # event numbers of jets in memory, which another sample may reuse
POSITIONAL_SCOPE = 2  # row indices of jets in memory, which only group the jets of an event
EVENT_NUMBER_COLUMNS = ("run", "lumi", "event")
IDENTITY_COLUMNS = ("event_id", "event_scope")
MAX_JETS_PER_EVENT = 100


def hash_uint64(values: Array, salt: int = 0) -> Array:
    """Return a 64-bit hash of each integer: the finaliser of SplitMix64."""
    x = values.astype(np.uint64) + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def hash_to_unit_interval(event_ids: Array, seed: int) -> Array:
    """Return a uniform number in [0, 1) for each id, the same whatever other ids there are."""
    return (hash_uint64(event_ids, seed) >> np.uint64(11)) / 2.0**53


def hash_columns(columns: Sequence[Array]) -> Array:
    """Return a 64-bit hash for each row of integer `columns`."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for values in columns:
        hashes = hash_uint64(hashes ^ values.astype(np.uint64))
    return hashes


def identify_by_numbers(numbers: Mapping[str, Array], scope: int) -> dict[str, Array]:
    """Return `event_id` and `event_scope` from `event` and, where present, `run` and `lumi`.

    Collision data are numbered uniquely. Simulations, which have run 1 or no luminosity blocks,
    reuse their numbers, so their ids are unique only within `scope`.
    """
    names = [name for name in EVENT_NUMBER_COLUMNS if name in numbers]
    event_ids = hash_columns([numbers[name] for name in names])
    scopes = np.full(len(event_ids), scope, np.uint64)
    if "run" in numbers and "lumi" in numbers:
        scopes[numbers["run"] > 1] = GLOBAL_SCOPE
    return {"event_id": event_ids, "event_scope": scopes}


def identify_by_entry(file_hash: int, entries: Array) -> dict[str, Array]:
    """Return `event_id` and `event_scope` for the `entries` of a file without event numbers."""
    event_ids = hash_columns([np.full(len(entries), file_hash, np.uint64), entries])
    return {"event_id": event_ids, "event_scope": np.full(len(entries), GLOBAL_SCOPE, np.uint64)}


def has_event_numbers(numbers: Mapping[str, Array]) -> bool:
    """Return whether `numbers` tell events apart; some generators give all events one number."""
    if "event" not in numbers:
        return False
    event_ids = identify_by_numbers(numbers, UNKNOWN_SCOPE)["event_id"][:100_000]
    return len(np.unique(event_ids)) * MAX_JETS_PER_EVENT >= len(event_ids)


def find_in_sorted(hashes: Array, sorted_hashes: Array) -> Array:
    """Return a mask of the `hashes` that occur in `sorted_hashes`."""
    if not len(sorted_hashes):
        return np.zeros(len(hashes), bool)
    return sorted_hashes.take(np.searchsorted(sorted_hashes, hashes), mode="clip") == hashes
