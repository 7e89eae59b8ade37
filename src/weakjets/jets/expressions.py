"""Evaluating cuts, weights and features on columns of events, jets and particles."""

import ast
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Protocol

import numpy as np

from weakjets.config.expressions import REDUCTIONS, get_term_name, parse_expression
from weakjets.errors import WeakjetsError
from weakjets.jets import kinematics as kin
from weakjets.jets.kinematics import Array
from weakjets.jets.ragged import Column


class Namespace(Protocol):
    """The columns that an expression may name."""

    def has_column(self, name: str) -> bool:
        """Return whether there is a column of exactly this `name`."""

    def get_column(self, name: str) -> Column:
        """Return the column `name`, or raise a `WeakjetsError` that says why there is none."""


class _OperandError(WeakjetsError):
    """The operands do not suit an operation. The caller adds the expression to the message."""


def evaluate_expression(expression: str, namespace: Namespace) -> Column:
    """Return the column named `expression` if there is one, else the expression's value."""
    if namespace.has_column(expression):
        return namespace.get_column(expression)
    try:
        with np.errstate(all="ignore"):
            return _evaluate_node(parse_expression(expression), namespace)
    except _OperandError as error:
        raise WeakjetsError(f"cannot evaluate {expression!r}: {error}") from None


def convert_to_mask(values: Array) -> Array:
    """Return which `values` count as true: all but 0 and NaN."""
    return values if values.dtype == bool else (values != 0) & ~np.isnan(values)


def _evaluate_node(node: ast.expr, namespace: Namespace) -> Column:
    def evaluate(*children: ast.expr) -> list[Column]:
        return [_evaluate_node(child, namespace) for child in children]

    name = get_term_name(node)
    if name is not None and (isinstance(node, ast.Name) or namespace.has_column(name)):
        return namespace.get_column(name)
    match node:
        case ast.Constant(int() | float() as value):
            return Column(np.asarray(value if value < 2**64 else float(value)))
        case ast.UnaryOp(operator, operand):
            return _apply(_OPERATORS[type(operator)], evaluate(operand))
        case ast.BinOp(left, operator, right):
            return _apply(_OPERATORS[type(operator)], evaluate(left, right))
        case ast.BoolOp(operator, operands):
            return _apply(_OPERATORS[type(operator)], evaluate(*operands))
        case ast.Compare(left, operators, operands):
            terms = evaluate(left, *operands)
            results = [
                _apply(_OPERATORS[type(operator)], terms[index : index + 2])
                for index, operator in enumerate(operators)
            ]
            return _apply(_OPERATORS[ast.And], results)
        case ast.Subscript(lists, index):
            return _select_elements(*evaluate(lists, index))
        case ast.Call(ast.Name(function), [argument]) if function in REDUCTIONS:
            return _reduce_lists(function, *evaluate(argument))
        case ast.Call(ast.Name(function), arguments):
            return _apply(_FUNCTIONS[function], evaluate(*arguments))
    raise AssertionError(f"parse_expression admitted {ast.dump(node)}")


def _apply(operation: Callable[..., Any], operands: Sequence[Column]) -> Column:
    counts = max((operand.counts for operand in operands), key=len)
    return Column(np.asarray(operation(*(_broadcast(o, counts) for o in operands))), counts)


def _broadcast(operand: Column, counts: Sequence[Array]) -> Array:
    if not operand.is_aligned(counts):
        raise _OperandError(
            "it combines lists of different lengths; take an element with [0], or reduce a list "
            f"with one of {', '.join(REDUCTIONS)}"
        )
    return operand.broadcast(counts) if operand.values.ndim else operand.values


def _widen(values: Array) -> Array:
    """Return `values` in 64 bits, so that arithmetic on small or unsigned integers is exact."""
    if values.dtype.kind == "f":
        return values.astype(np.float64, copy=False)
    if values.dtype == np.uint64 and values.max(initial=0) >= 2**63:
        return values
    return values.astype(np.int64, copy=False)


def _on_numbers(operation: Callable[..., Array]) -> Callable[..., Array]:
    def apply_widened(*operands: Array) -> Array:
        widened = [_widen(values) for values in operands]
        has_unsigned = any(values.dtype == np.uint64 for values in widened)
        if has_unsigned and all(v.dtype.kind != "f" and v.min(initial=0) >= 0 for v in widened):
            widened = [values.astype(np.uint64) for values in widened]
        return operation(*widened)

    return apply_widened


def _on_floats(operation: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *operands: operation(*(values.astype(np.float64) for values in operands))


def _on_bits(operation: Callable[..., Array]) -> Callable[..., Array]:
    def apply_to_integers(left: Array, right: Array) -> Array:
        if left.dtype == right.dtype == bool:
            return operation(left, right)
        result = _on_numbers(operation)(_convert_to_integers(left), _convert_to_integers(right))
        is_missing = np.isnan(left) | np.isnan(right)
        return np.where(is_missing, np.nan, result) if is_missing.any() else result

    return apply_to_integers


def _convert_to_integers(values: Array, missing_value: int = 0) -> Array:
    if values.dtype.kind != "f":
        return values
    filled = np.where(np.isnan(values), missing_value, values)
    if (filled != np.rint(filled)).any():
        raise _OperandError("bit operations and indices need integers; join cuts with `and`, `or`")
    return filled.astype(np.int64)


def _invert(values: Array) -> Array:
    """Negate flags. `~` and `!` are logical, as flags are often stored as integers."""
    return ~convert_to_mask(values)


def _select_elements(lists: Column, index: Column) -> Column:
    """Return one element of each innermost list, or NaN where the index is out of range."""
    if not lists.counts:
        raise _OperandError("[index] needs a list, but the column has one number per row")
    outer_counts, sizes = lists.counts[:-1], lists.counts[-1]
    counts = max(outer_counts, index.counts, key=len)
    starts = _broadcast(Column(kin.compute_start_offsets(sizes), outer_counts), counts)
    sizes = _broadcast(Column(sizes, outer_counts), counts)
    indices = _convert_to_integers(_broadcast(index, counts), -1).astype(np.int64)
    # A negative constant counts from the end. In an index column, it stands for no match.
    if indices.ndim == 0 and indices < 0:
        indices = sizes + indices
    is_valid = (indices >= 0) & (indices < sizes)
    if is_valid.all():
        return Column(lists.values[starts + indices], counts)
    values = np.full(len(sizes), np.nan)
    values[is_valid] = lists.values[(starts + indices)[is_valid]]
    return Column(values, counts)


def _reduce_lists(function: str, lists: Column) -> Column:
    if not lists.counts:
        raise _OperandError(f"{function}() needs a list, but its argument is one number per row")
    sizes = lists.counts[-1]
    match function:
        case "len":
            values = sizes
        case "sum":
            values = kin.sum_lists(lists.values, sizes)
        case "any":
            values = kin.sum_lists(convert_to_mask(lists.values), sizes) > 0
        case "all":
            values = kin.sum_lists(convert_to_mask(lists.values), sizes) == sizes
        case _:
            extremum = np.minimum if function == "min" else np.maximum
            values = np.full(len(sizes), np.nan)
            starts = kin.compute_start_offsets(sizes)[sizes > 0]
            values[sizes > 0] = extremum.reduceat(lists.values, starts)
    return Column(values, lists.counts[:-1])


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: _on_numbers(np.add),
    ast.Sub: _on_numbers(np.subtract),
    ast.Mult: _on_numbers(np.multiply),
    ast.FloorDiv: _on_numbers(np.floor_divide),
    ast.Mod: _on_numbers(np.mod),
    ast.Div: _on_floats(np.divide),
    ast.Pow: _on_floats(np.power),
    ast.USub: _on_numbers(np.negative),
    ast.UAdd: _widen,
    ast.BitAnd: _on_bits(np.bitwise_and),
    ast.BitOr: _on_bits(np.bitwise_or),
    ast.LShift: _on_bits(np.left_shift),
    ast.RShift: _on_bits(np.right_shift),
    ast.Lt: _on_numbers(np.less),
    ast.LtE: _on_numbers(np.less_equal),
    ast.Gt: _on_numbers(np.greater),
    ast.GtE: _on_numbers(np.greater_equal),
    ast.Eq: _on_numbers(np.equal),
    ast.NotEq: _on_numbers(np.not_equal),
    ast.Not: _invert,
    ast.Invert: _invert,
    ast.And: lambda *operands: reduce(np.logical_and, map(convert_to_mask, operands)),
    ast.Or: lambda *operands: reduce(np.logical_or, map(convert_to_mask, operands)),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _on_floats(getattr(np, name)) for name in ("sqrt", "log", "log10", "exp")},
    **{name: _on_floats(getattr(np, name)) for name in ("sin", "cos", "tan")},
    **{name: _on_floats(getattr(np, name)) for name in ("sinh", "cosh", "tanh")},
    "abs": _on_numbers(np.abs),
    "min": _on_numbers(np.minimum),
    "max": _on_numbers(np.maximum),
    "delta_phi": _on_floats(lambda first, second: kin.wrap_angle(first - second)),
    "where": lambda condition, *choices: np.where(convert_to_mask(condition), *choices),
}
