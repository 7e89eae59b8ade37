"""Independent random streams, derived from the identity of a shard."""

import hashlib
from typing import Any

from weakjets.config.base import to_canonical_json


def compute_entropy(*identity: Any) -> int:
    """Return a 256-bit hash of the JSON values in `identity`."""
    return int.from_bytes(hashlib.sha256(to_canonical_json(identity).encode()).digest())
