"""The results of closure tests."""

from dataclasses import dataclass
from typing import Literal

from weakjets.results import Result

# A test fails beyond this many standard deviations. It allows for the number of comparisons.
FAILURE_SIGNIFICANCE = 3.5


@dataclass(frozen=True)
class ClosureTest(Result):
    """The outcome of one closure test.

    Attributes:
        name: `positivity`, `auc_range`, `plausibility`, `soft_particles`, `charged_fraction`,
            `two_components`, or `split_` and a column's name.
        status: `passed`, `failed`, or `skipped` if the jets lack what the test needs.
        message: What was found and, for a failure, its likely cause.
        significance: By how many standard deviations the test's tolerance is exceeded; negative
            within the tolerance, and None if the test was skipped.
    """

    name: str
    status: Literal["passed", "failed", "skipped"]
    message: str
    significance: float | None = None


@dataclass(frozen=True)
class AllowedFractions(Result):
    """The quark fractions for which no unmixed distribution is significantly negative.

    The data bound only how close together the fractions lie. Any that lie further apart are
    allowed too.

    Attributes:
        richest: The index of the mixture with the highest stated fraction.
        poorest: The index of the mixture with the lowest.
        richest_min: The lowest allowed fraction of `richest`, whatever that of `poorest`.
        poorest_max: The highest allowed fraction of `poorest`, whatever that of `richest`.
        closest: The allowed fractions of `richest` and `poorest` that lie closest together.
    """

    richest: int
    poorest: int
    richest_min: float
    poorest_max: float
    closest: list[float]

    def describe(self) -> str:
        """Return the range as a sentence without its full stop."""
        high, low = self.closest
        return (
            f"The data allow fractions that differ by at least {high - low:.2f} (the closest pair "
            f"is {high:.2f} and {low:.2f}), with that of samples[{self.richest}] in "
            f"[{self.richest_min:.2f}, 1] and that of samples[{self.poorest}] in "
            f"[0, {self.poorest_max:.2f}]"
        )


@dataclass(frozen=True)
class TwoComponentFit(Result):
    """The fit of one quark and one gluon distribution to the scores of three or more mixtures.

    Attributes:
        chi2: The fit's χ², with the fractions free within their errors.
        degrees_of_freedom: Its degrees of freedom.
        p_value: The probability of a χ² at least as large.
    """

    chi2: float
    degrees_of_freedom: int
    p_value: float
