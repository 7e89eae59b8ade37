"""The syntax and the values of expressions."""

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weakjets import WeakjetsError
from weakjets.config.expressions import find_column_names, split_conjunction
from weakjets.jets.table import apply_cut, get_column

JETS = ak.Array(
    {
        "a": [1.0, -3.0, None],
        "id": np.array([6, 2, 255], "u1"),
        "event": np.array([2**63 + 1, 2**53 + 1, 4], "u8"),
        "flag": [True, False, True],
        "list": [[5, 6], [7], []],
        "Jet.PT": [1, 2, 3],
        "odd name": [1, 0, 0],
    }
)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0 <= abs(a) - 1 < 2 or -a * 2 == 7", [1, 0, 0]),
        ("id & 4 && !flag || id >> 7", [0, 0, 1]),
        ("id & 6 == 6", [1, 0, 1]),
        ("(a > 0) | ~flag", [1, 1, 0]),
        ("not a > 0", [0, 1, 1]),
        ("event % 2", [1, 1, 0]),
        ("event == 9223372036854775809", [1, 0, 0]),
        ("id * 300 - 1000", [800, -400, 75500]),
        ("flag + flag", [2, 0, 2]),
        ("list[1]", [6, np.nan, np.nan]),
        ("list[-1]", [6, 7, np.nan]),
        ("list[a]", [6, np.nan, np.nan]),
        ("sum(list > 5) + len(list)", [3, 2, 0]),
        ("max(list)", [6, 7, np.nan]),
        ("where(any(list > 6), min(a, 0), 2 ** -1)", [0.5, -3, 0.5]),
        ("Jet.PT + PT + `odd name`", [3, 4, 6]),
        ("delta_phi(3, -3) * flag", [6 - 2 * np.pi, 0, 6 - 2 * np.pi]),
        ("9 ** 9 ** 9 ** 9 > id", [1, 1, 1]),
    ],
)
def test_values(expression, expected):
    np.testing.assert_allclose(get_column(JETS, expression), expected)


@pytest.mark.parametrize(
    "expression",
    [
        "__import__('os').system('true')",
        "a.real()",
        "[a for a in id]",
        "(lambda: 1)()",
        "a > 'text'",
        "a = 1",
        "a ^ 2",
        "a > 1 & id < 3",
        "id & ~2",
        "a > 0 # and flag",
        "-" * 1500 + "a",
        "(" * 900 + "a" + ")" * 900,
        "a + " * 600 + "a",
        "",
    ],
)
def test_anything_else_is_refused(expression):
    with pytest.raises(WeakjetsError, match=r"cannot understand|at most 2000 characters"):
        apply_cut(JETS, expression)


@pytest.mark.parametrize(
    ("expression", "message"),
    [("a[0]", "needs a list"), ("a / 2 & 1", "need integers"), ("list", "take an element")],
)
def test_unsuitable_operands_are_named(expression, message):
    with pytest.raises(WeakjetsError, match=message):
        get_column(JETS, expression)


def test_the_terms_of_a_cut_suffice_to_evaluate_it():
    cut = "(list[ 0 ]>5 && sum(list)>`odd name`) && abs(a)>1"
    names = find_column_names(cut)
    assert names == ["list[0]", "sum(list)", "odd name", "a"]
    terms = ak.Array({name: get_column(JETS, name) for name in names})
    assert apply_cut(terms, cut).tolist() == [False, True, False]
    assert split_conjunction(cut) == ["list[0] > 5", "sum(list) > `odd name`", "abs(a) > 1"]


@given(
    st.recursive(
        st.sampled_from(["x", "y", "3", "7"]),
        lambda terms: st.tuples(
            terms, st.sampled_from(["+", "-", "*", "&", "|", "<", "==", "% 5 +"]), terms
        ).map(lambda parts: f"({' '.join(parts)})"),
        max_leaves=8,
    ),
    st.integers(-100, 100),
    st.integers(0, 255),
)
def test_integer_expressions_agree_with_python(expression, x, y):
    jets = ak.Array({"x": np.array([x], "i1"), "y": np.array([y], "u1")})
    assert get_column(jets, expression)[0] == eval(expression, {"x": x, "y": y})
