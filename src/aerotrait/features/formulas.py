"""Arithmetic on bands. A formula is parsed against an allow-list and never run as code."""

import ast
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.settings.schema.layers import BANDS

MAX_LENGTH = 500


def _power(base: Any, exponent: Any) -> Any:
    # NumPy squares and takes roots several times faster than it raises to these powers.
    quick = {2.0: np.square, 0.5: np.sqrt}.get(exponent) if isinstance(exponent, float) else None
    return quick(base) if quick else base**exponent


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def _step(values: Any) -> Any:
    """1 above zero and otherwise 0. Unlike a comparison, it keeps a missing value missing."""
    return np.heaviside(values, 0)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": np.sqrt,
    "abs": np.abs,
    "log": np.log,
    "log10": np.log10,
    "exp": np.exp,
    "tanh": np.tanh,
    "arccos": np.arccos,
    "arctan": np.arctan,
    "degrees": np.degrees,
    "step": _step,
    "min": np.minimum,
    "max": np.maximum,
}
_VARIABLES = (*BANDS, "value")

Values = Mapping[str, np.ndarray]
# A number, a band's name, or a function followed by its arguments.
_Tree = float | str | tuple[Any, ...]


@dataclass(frozen=True)
class Formula:
    """A function of bands. Make one with `parse`."""

    text: str
    tree: _Tree
    bands: frozenset[str]
    degree: float | None
    """Scaling all bands by s scales the result by s**degree. None where no such rule holds."""

    def __call__(self, bands: Values) -> np.ndarray:
        """The value of each pixel, which is not finite where it is undefined."""
        return next(evaluate_all([self], bands))


def evaluate_all(formulas: Sequence[Formula], bands: Values) -> Iterator[np.ndarray]:
    """Each formula in turn. A term that recurs, such as nir - red, is computed once.

    No reflectance is negative, so whatever is computed from such a value is undefined. A band
    itself keeps it, for its mean to stay unbiased.

    The results may share memory with one another and with the bands, so they are not to be changed.
    """
    used = {band for f in formulas if isinstance(f.tree, tuple) for band in f.bands}
    possible = {band: _without_negatives(band, bands[band]) for band in sorted(used)}
    uses = _uses(tuple(formula.tree for formula in formulas)).copy()
    known: dict[_Tree, Any] = {}
    for formula in formulas:
        with np.errstate(all="ignore"):
            own = possible if isinstance(formula.tree, tuple) else bands
            result = np.asarray(_evaluate(formula.tree, own, uses, known))
        yield result


def _without_negatives(band: str, values: np.ndarray) -> np.ndarray:
    if band not in BANDS or not (negative := np.less(values, 0)).any():
        return values
    return np.where(negative, np.nan, values)


def _evaluate(tree: _Tree, bands: Values, uses: Counter[_Tree], known: dict[_Tree, Any]) -> Any:
    """A term stays `known` until its last use."""
    if not isinstance(tree, tuple):
        return bands[tree] if isinstance(tree, str) else tree
    if (result := known.pop(tree, None)) is None:
        result = tree[0](*[_evaluate(argument, bands, uses, known) for argument in tree[1:]])
    uses[tree] -= 1
    if uses[tree]:
        known[tree] = result
    return result


@cache
def _uses(trees: tuple[_Tree, ...]) -> Counter[_Tree]:
    """How often each term is asked for, if its own terms are computed only the first time."""
    uses: Counter[_Tree] = Counter()
    waiting = list(trees)
    while waiting:
        if isinstance(tree := waiting.pop(), tuple):
            uses[tree] += 1
            waiting += tree[1:] if uses[tree] == 1 else ()
    return uses


@cache
def parse(text: str) -> Formula:
    """Read a formula of band names, numbers, + - * / ** and a few functions.

    >>> ndvi = parse("(nir - red) / (nir + red)")
    >>> ndvi({"nir": np.array([0.75]), "red": np.array([0.25])}).tolist(), ndvi.degree
    ([0.5], 0.0)
    """
    try:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"it is longer than {MAX_LENGTH} characters")
        expression = ast.parse(text.strip().lower().replace("^", "**"), mode="eval").body
        tree = _tree(expression)
        if not (bands := _bands(tree)):
            raise ValueError("it names no band")
        return Formula(text, tree, bands, _degree(tree))
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError) as error:
        reason = str(getattr(error, "msg", error)).rstrip(".")
        raise AerotraitError(
            f'The formula "{text[:80]}" cannot be used: {reason}{"" if "?" in reason else "."} '
            f"Write it with band names, numbers, + - * / ** and {listing(FUNCTIONS, 20)}."
        ) from None


def _tree(node: ast.expr) -> _Tree:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return float(number)
        case ast.Name(id=name) if name in _VARIABLES:
            return name
        case ast.Name(id=name):
            raise ValueError(f'"{name}" is not a band. {suggestion(name, BANDS)}')
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _applied(_OPERATORS[type(op)], [left, right])
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _applied(_OPERATORS[type(op)], [operand])
        case ast.Call(ast.Name(id=name), arguments, []) if name in FUNCTIONS:
            if len(arguments) != (count := getattr(FUNCTIONS[name], "nin", 1)):
                raise ValueError(f"{name} takes {count} argument(s)")
            return _applied(FUNCTIONS[name], arguments)
    raise ValueError(f"{ast.unparse(node)} is not allowed")


def _applied(function: Callable[..., Any], arguments: list[ast.expr]) -> _Tree:
    trees = [_tree(argument) for argument in arguments]
    if all(isinstance(tree, float) for tree in trees):
        with np.errstate(all="raise"):
            return float(function(*np.array(trees)))
    # These are 1 even for a missing pixel, which has to stay missing.
    if function is _power and (trees[0] == 1.0 or trees[1] == 0.0):
        raise ValueError("a power in it is always 1")
    return (function, *trees)


def _bands(tree: _Tree) -> frozenset[str]:
    if isinstance(tree, tuple):
        return frozenset().union(*map(_bands, tree[1:]))
    return frozenset([tree] if isinstance(tree, str) else [])


def _degree(tree: _Tree) -> float | None:
    if not isinstance(tree, tuple):
        return float(isinstance(tree, str))
    function, *arguments = tree
    degrees = [degree for argument in arguments if (degree := _degree(argument)) is not None]
    if len(degrees) < len(arguments):
        return None
    if function in (operator.mul, operator.truediv):
        return degrees[0] + (degrees[1] if function is operator.mul else -degrees[1])
    if function is np.sqrt:
        return degrees[0] / 2
    if function is _power and isinstance(arguments[1], float):
        # A higher power of stored 16-bit values would overflow, so they must be scaled first.
        return degree if abs(degree := degrees[0] * arguments[1]) <= 6 else None
    if function in (operator.add, operator.sub, np.minimum, np.maximum):
        # Zero is zero on any scale.
        found = {d for d, argument in zip(degrees, arguments, strict=True) if argument != 0.0}
        return found.pop() if len(found) == 1 else None
    if function in (operator.neg, operator.pos, np.abs):
        return degrees[0]
    return None if any(degrees) and function is not _step else 0.0
