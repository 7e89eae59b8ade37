"""The syntax of cuts, weights and features. An expression is parsed, and never run as code."""

import ast
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator

from weakjets.errors import WeakjetsError

MAX_LENGTH = 2000
MAX_DEPTH = 100
# The number of arguments that each function accepts.
FUNCTIONS = {
    **dict.fromkeys(("abs", "sqrt", "log", "log10", "exp"), (1,)),
    **dict.fromkeys(("sin", "cos", "tan", "sinh", "cosh", "tanh"), (1,)),
    **dict.fromkeys(("len", "sum", "any", "all"), (1,)),
    **dict.fromkeys(("min", "max"), (1, 2)),
    "delta_phi": (2,),
    "where": (3,),
}
# With one argument, these reduce each list to a number.
REDUCTIONS = ("len", "sum", "any", "all", "min", "max")

_BIT_OPERATORS = (ast.BitAnd, ast.BitOr)
_BINARY_OPERATORS = (
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.LShift, ast.RShift, *_BIT_OPERATORS),
)
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_C_OPERATORS = {"&&": " and ", "||": " or ", "!": " ~"}
_REPLACED_TOKENS = re.compile(r"`[^`]+`|&&|\|\||!(?!=)")


@lru_cache(maxsize=1024)
def parse_expression(expression: str) -> ast.expr:
    """Return the syntax tree of `expression`, in which a dotted name is one `ast.Name`."""
    if len(expression) > MAX_LENGTH:
        raise WeakjetsError(
            f"an expression has at most {MAX_LENGTH} characters, not {len(expression)}"
        )
    quoted_names: dict[str, str] = {}

    def replace_token(match: re.Match[str]) -> str:
        if match[0] in _C_OPERATORS:
            return _C_OPERATORS[match[0]]
        placeholder = f"_quoted_name_{len(quoted_names)}"
        quoted_names[placeholder] = match[0]
        return placeholder

    text = " ".join(_REPLACED_TOKENS.sub(replace_token, expression).split())
    try:
        if "#" in text:
            raise SyntaxError("unexpected #")
        return _validate_node(ast.parse(text, mode="eval").body, quoted_names, depth=0)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else "it is nested too deeply"
        raise WeakjetsError(
            f"cannot understand the expression {expression!r}: {cause}. Use columns, numbers, "
            "arithmetic, comparisons, `and`, `or`, `not`, & | << >>, [index] and "
            f"{', '.join(FUNCTIONS)}; put a name with other characters in backticks"
        ) from None


def _validate_node(node: ast.expr, quoted_names: dict[str, str], depth: int) -> ast.expr:
    """Return a copy of `node` with names resolved; raise SyntaxError for unsupported syntax."""

    def validate(child: ast.expr) -> ast.expr:
        return _validate_node(child, quoted_names, depth + 1)

    if depth > MAX_DEPTH:
        raise SyntaxError(f"it has over {MAX_DEPTH} levels")
    match node:
        case ast.Name("true" | "false" as name):
            return ast.Constant(name == "true")
        case ast.Name(name):
            return ast.Name(quoted_names.get(name, name))
        case ast.Attribute(parent, member) if isinstance(prefix := validate(parent), ast.Name):
            return ast.Name(f"{prefix.id}.{member}")
        case ast.Constant(int() | float() as value) if abs(value) < 1e308:
            return node
        case ast.UnaryOp(ast.Invert(), ast.Constant()):
            raise SyntaxError("~ negates a flag, not the bits of a number")
        case ast.UnaryOp(operator, operand):
            return ast.UnaryOp(operator, validate(operand))
        case ast.BinOp(left, operator, right) if isinstance(operator, _BINARY_OPERATORS):
            return ast.BinOp(validate(left), operator, validate(right))
        case ast.BoolOp(operator, operands):
            return ast.BoolOp(operator, list(map(validate, operands)))
        case ast.Compare(left, operators, operands) if all(
            isinstance(operator, _COMPARISONS) for operator in operators
        ):
            if any(isinstance(getattr(o, "op", None), _BIT_OPERATORS) for o in operands[:-1]):
                raise SyntaxError("& and | bind before a comparison, so write `and` or `or`")
            return ast.Compare(validate(left), operators, list(map(validate, operands)))
        case ast.Subscript(lists, index):
            return ast.Subscript(validate(lists), validate(index))
        case ast.Call(ast.Name(name), arguments, []) if len(arguments) in FUNCTIONS.get(name, ()):
            return ast.Call(ast.Name(name), list(map(validate, arguments)), [])
    raise SyntaxError(f"{ast.unparse(node)!r} is not supported")


def get_term_name(node: ast.expr) -> str | None:
    """Return the column name under which a name, list element or reduction may be stored."""
    match node:
        case ast.Name(name):
            return name.strip("`")
        case ast.Subscript():
            return ast.unparse(node)
        case ast.Call(ast.Name(name), [_]) if name in REDUCTIONS:
            return ast.unparse(node)
    return None


def _iterate_terms(node: ast.expr, is_column: Callable[[str], bool]) -> Iterator[str]:
    name = get_term_name(node)
    if name is not None and (isinstance(node, ast.Name) or is_column(name)):
        yield name
        return
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    for child in children:
        if isinstance(child, ast.expr):
            yield from _iterate_terms(child, is_column)


def find_column_names(expression: str) -> list[str]:
    """Return the per-jet terms of `expression`: names, list elements and reductions of lists.

    Jets that have these terms as columns suffice to evaluate the expression.
    """
    return list(dict.fromkeys(_iterate_terms(parse_expression(expression), lambda name: True)))


def find_input_names(expression: str, is_column: Callable[[str], bool]) -> list[str]:
    """Return the names that evaluating `expression` looks up, given which columns exist."""
    if is_column(expression):
        return [expression]
    return list(dict.fromkeys(_iterate_terms(parse_expression(expression), is_column)))


def split_conjunction(cut: str) -> list[str]:
    """Return the conditions that `cut` joins with `and`: the steps of its cut flow."""
    conditions = list(_iterate_conditions(parse_expression(cut)))
    return [cut] if len(conditions) == 1 else list(dict.fromkeys(map(ast.unparse, conditions)))


def _iterate_conditions(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        for operand in node.values:
            yield from _iterate_conditions(operand)
    else:
        yield node


def _check_expression(expression: str) -> str:
    parse_expression(expression)
    return expression


def _check_names_column(cut: str) -> str:
    if not find_column_names(cut):
        raise ValueError("a cut must name a column")
    return cut


Expression = Annotated[str, AfterValidator(_check_expression)]
Cut = Annotated[str, AfterValidator(_check_names_column)]
