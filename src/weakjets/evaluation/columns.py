"""The per-jet columns that closure tests and profiles use, where the jets have them."""

from collections.abc import Collection

DIRECTION_COLUMNS = ("eta", "rapidity")
PILEUP_COLUMNS = (
    *("npv", "nPV", "NPV", "n_pv", "nvtx", "PV_npvsGood", "PV_npvs", "pileup", "mu"),
    *("actualInteractionsPerCrossing", "averageInteractionsPerCrossing"),
    *("Rho_fixedGridRhoFastjetAll", "fixedGridRhoFastjetAll"),
)
CONTEXT_COLUMNS = ("pt", "mass", *DIRECTION_COLUMNS, *PILEUP_COLUMNS)


def find_first_column(candidates: Collection[str], available: Collection[str]) -> str | None:
    """Return the first of `candidates` that is `available`, or None."""
    return next((name for name in candidates if name in available), None)
