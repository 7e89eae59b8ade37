"""The conditional quantiles of a score, given other columns, and the map that they define.

Each quantile is a linear combination of basis functions: a linear spline in each column, another
in one projection of all columns, and low-order products of each pair of columns. They are fitted
together by quantile regression, whose weights may be negative, as those of unmixed jets are.
"""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from weakjets.evaluation.stored_arrays import ArrayResult, StoredArray
from weakjets.evaluation.weights import compute_quantiles
from weakjets.jets.kinematics import Array
from weakjets.samples.sample import compute_effective_size

LEVELS = np.array([0.01, 0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.98, 0.99])
# A column's knots are at these quantiles of a standard normal variable: 1% to 99%.
KNOT_POSITIONS = np.linspace(-2.33, 2.33, 11)
INTERACTION_EXPONENTS = ((1, 1), (2, 1), (1, 2))
# These widths and the priors are in standard deviations of the score.
SMOOTHING_WIDTH = 0.05  # half of the range over which the loss is rounded
MIN_QUANTILE_GAP = 0.002  # keeps the map strictly increasing
MIN_PROJECTION_WIDTH = 0.02  # keeps the projection's spline insensitive to rounding errors
# The widths of Gaussian priors: on a spline's rise between knots, on the change of that rise from
# one interval to the next, and on an interaction's coefficient.
SLOPE_PRIOR, CURVATURE_PRIOR, INTERACTION_PRIOR = 0.4, 0.12, 0.2
# The coefficients are polynomials in the level's normal quantile. These factors on the priors are
# for each power: the distribution's location, its width, and two terms of its shape.
SHAPE_PRIORS = np.array([1, 1, 0.5, 0.3])
# A column's priors narrow in proportion if its typical rise between knots is smaller than this.
FULL_PRIOR_RISE, MIN_PRIOR_FACTOR = 0.13, 0.05
MAX_ITERATIONS = 100


@dataclass(frozen=True, eq=False)
class SplineBasis(ArrayResult):
    """The basis of a linear spline in each of some columns. It is constant beyond its ends.

    Attributes:
        starts: Columns × intervals: where each interval starts.
        widths: Columns × intervals: their widths.
    """

    starts: StoredArray
    widths: StoredArray

    @classmethod
    def fit(cls, values: Array, weights: Array, min_width: float) -> Self:
        """Return the basis whose knots are quantiles of `values`, which is jets × columns."""
        levels = scipy.special.ndtr(KNOT_POSITIONS)
        knots = np.array([compute_quantiles(x, weights, levels) for x in _round(values).T])
        return cls(knots[:, :-1], np.diff(knots).clip(min=min_width))

    def compute_ramps(self, values: Array) -> Array:
        """Return jets × columns × intervals: functions that rise from 0 to 1 in one interval."""
        return ((_round(values)[:, :, None] - self.starts) / self.widths).clip(0, 1)


@dataclass(frozen=True, eq=False)
class QuantileMap(ArrayResult):
    """Maps a score to the logit of its quantile among the jets that have the same column values.

    Attributes:
        column_spline: The splines' basis in the columns.
        projection: The coefficients of that basis in an additive fit of the score. If the score
            depends on a combination such as mass / pT, the projection is a function of it.
        projection_spline: The spline's basis in the projection.
        exponents: Terms × columns, of the products of the columns' ranks. The first is constant.
        coefficients: Basis functions × levels. The order is that of the fields above.
        level_logits: The mapped score at each level.
        min_gap: What is added to the distance between adjacent quantiles.
        tail_slope: The map's slope below the first quantile and above the last.
    """

    column_spline: SplineBasis
    projection: StoredArray
    projection_spline: SplineBasis
    exponents: StoredArray
    coefficients: StoredArray
    level_logits: StoredArray
    min_gap: float
    tail_slope: float

    @classmethod
    def fit(cls, scores: Array, values: Array, weights: Array) -> Self:
        """Return the map for `scores`, given `values` as jets × columns, and signed `weights`."""
        weights = weights / weights.sum()
        centre, scale = float(np.mean(scores)), max(float(np.std(scores)), 1e-3)
        standardised, column_count = (scores - centre) / scale, values.shape[1]
        # Tied values give intervals of almost no width, which act as steps.
        column_spline = SplineBasis.fit(values, weights, min_width=1e-20)
        ramps = column_spline.compute_ramps(values).reshape(len(values), -1)
        centred = ramps - ramps.mean(axis=0)
        normal_matrix = centred.T @ centred + _build_prior_precision(np.ones(column_count), 0)
        projection = np.linalg.solve(normal_matrix, centred.T @ standardised)[:, None]
        unfitted = cls(
            column_spline=column_spline,
            projection=projection,
            projection_spline=SplineBasis.fit(ramps @ projection, weights, MIN_PROJECTION_WIDTH),
            exponents=_list_exponents(column_count),
            coefficients=np.zeros(0),
            level_logits=scipy.special.logit(LEVELS),
            min_gap=MIN_QUANTILE_GAP * scale,
            tail_slope=2 / scale,
        )
        prior_factors = _compute_prior_factors(standardised, centred, projection, weights)
        intercepts, slopes = _regress_quantiles(
            standardised,
            unfitted._compute_basis(values),
            weights,
            _build_prior_precision(np.r_[prior_factors, 1], len(unfitted.exponents)),
        )
        coefficients = scale * slopes
        coefficients[-len(unfitted.exponents)] += centre + scale * intercepts
        return replace(unfitted, coefficients=coefficients)

    def transform(self, scores: Array, values: Array) -> Array:
        """Return the mapped `scores`, as float32. At equal `values`, their order is unchanged."""
        # Sorting repairs quantiles that cross.
        quantiles = np.sort(self._compute_basis(values) @ self.coefficients, axis=1)
        quantiles += self.min_gap * np.arange(len(self.level_logits))
        excess = scores[:, None] - quantiles
        inside = (excess[:, :-1] / np.diff(quantiles)).clip(0, 1) @ np.diff(self.level_logits)
        outside = excess[:, 0].clip(max=0) + excess[:, -1].clip(min=0)
        return (self.level_logits[0] + inside + self.tail_slope * outside).astype(np.float32)

    def _compute_basis(self, values: Array) -> Array:
        """Return jets × basis functions."""
        ramps = self.column_spline.compute_ramps(values)
        ranks = 2 * ramps.mean(axis=2) - 1
        products = np.ones((len(values), len(self.exponents)))
        for term, column in zip(*np.nonzero(self.exponents), strict=True):
            products[:, term] *= ranks[:, column] ** int(self.exponents[term, column])
        flat_ramps = ramps.reshape(len(values), len(self.projection))
        projected = self.projection_spline.compute_ramps(flat_ramps @ self.projection)
        return np.hstack([flat_ramps, projected[:, 0], products])


def _round(values: Array) -> Array:
    """Return `values` at the precision of the ONNX graph, so that both treat a tie alike."""
    return values.astype(np.float32).astype(np.float64)


def _list_exponents(column_count: int) -> Array:
    rows = [np.zeros(column_count)]
    for pair in itertools.combinations(range(column_count), 2):
        for exponents in INTERACTION_EXPONENTS:
            rows.append(np.zeros(column_count))
            rows[-1][list(pair)] = exponents
    return np.array(rows)


def _compute_prior_factors(scores: Array, ramps: Array, projection: Array, weights: Array) -> Array:
    """Return a factor on each column's priors, which is small if the scores hardly depend on it.

    This keeps the noise of signed weights out of such a column's spline. The evidence is the
    unweighted `projection`, and any further trend that is significant with the `weights`.
    """
    interval_count = len(KNOT_POSITIONS) - 1
    rises = np.sqrt(np.mean(projection.reshape(-1, interval_count) ** 2, axis=1))
    positions = ramps.reshape(len(scores), -1, interval_count).sum(axis=2)
    residuals = scores - ramps @ projection[:, 0]
    terms = (weights * (residuals - weights @ residuals))[:, None] * (
        positions - weights @ positions
    )
    covariances = (np.abs(terms.sum(axis=0)) - 2 * np.linalg.norm(terms, axis=0)).clip(min=0)
    trends = covariances / positions.var(axis=0).clip(min=1e-9)
    return ((rises + trends) / FULL_PRIOR_RISE).clip(MIN_PRIOR_FACTOR, 1)


def _build_prior_precision(spline_factors: Array, product_count: int) -> Array:
    identity = np.eye(len(KNOT_POSITIONS) - 1)
    differences = np.diff(identity, axis=0)
    spline = identity / SLOPE_PRIOR**2 + differences.T @ differences / CURVATURE_PRIOR**2
    products = np.eye(product_count) / INTERACTION_PRIOR**2
    return scipy.linalg.block_diag(*[spline / factor**2 for factor in spline_factors], products)


def _regress_quantiles(
    scores: Array, basis: Array, weights: Array, prior_precision: Array
) -> tuple[Array, Array]:
    """Return each level's intercept, and basis functions × levels of slopes.

    They minimise the smoothed pinball loss, averaged over the levels, plus the prior's penalty.
    At the minimum, whether a jet passes a level is uncorrelated with each basis function.
    """
    means = weights @ basis
    centred = basis - means
    penalty = prior_precision / compute_effective_size(weights)
    # In these coordinates, the loss has a similar curvature in all directions.
    curvature = centred.T @ (np.abs(weights)[:, None] * centred) + penalty
    whitening = np.linalg.inv(np.linalg.cholesky(curvature)).T
    design = (centred @ whitening).astype(np.float32)
    penalty = whitening.T @ penalty @ whitening
    normal_quantiles = scipy.special.ndtri(LEVELS)
    shapes = np.polynomial.hermite_e.hermevander(normal_quantiles, len(SHAPE_PRIORS) - 1).T
    norms = np.sqrt(np.mean(shapes**2, axis=1))
    shapes, shape_penalties = shapes / norms[:, None], 1 / (SHAPE_PRIORS * norms) ** 2
    level_count = len(LEVELS)
    intercept_scales = np.sqrt(level_count * 0.4 / scipy.stats.norm.pdf(normal_quantiles))
    targets, levels = scores.astype(np.float32)[:, None], LEVELS.astype(np.float32)
    jet_weights = (weights / level_count).astype(np.float32)[:, None]

    def unpack(parameters: Array) -> tuple[Array, Array]:
        intercepts = intercept_scales * parameters[:level_count]
        return intercepts, parameters[level_count:].reshape(-1, len(shapes))

    def compute_loss(parameters: Array) -> tuple[float, Array]:
        intercepts, slopes = unpack(parameters)
        residuals = design @ (slopes @ shapes).astype(np.float32) - targets
        residuals += intercepts.astype(np.float32)
        steps = (residuals / (2 * SMOOTHING_WIDTH)).clip(-0.5, 0.5)
        derivatives = jet_weights * (steps + (0.5 - levels))
        losses = derivatives * residuals - SMOOTHING_WIDTH * jet_weights * steps**2
        prior_gradient = penalty @ slopes * shape_penalties
        slope_gradient = design.T @ derivatives @ shapes.T + prior_gradient
        intercept_gradient = intercept_scales * derivatives.sum(axis=0, dtype=np.float64)
        loss = losses.sum(dtype=np.float64) + np.sum(slopes * prior_gradient) / 2
        return loss, np.r_[intercept_gradient, slope_gradient.ravel()]

    start = np.zeros(level_count + basis.shape[1] * len(shapes))
    start[:level_count] = compute_quantiles(scores, weights, LEVELS) / intercept_scales
    options = {"maxiter": MAX_ITERATIONS, "gtol": 1e-4, "ftol": 0}
    result = scipy.optimize.minimize(
        compute_loss, start, jac=True, method="L-BFGS-B", options=options
    )
    intercepts, slopes = unpack(result.x)
    coefficients = whitening @ slopes @ shapes
    return intercepts - means @ coefficients, coefficients
