"""A network with one hidden layer, and the probabilities that its scores give a group."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from cpsr.kernels.compiler import Array, inline_kernel, kernel

HIDDEN_UNITS = 64
_FIRST, _WORD = cgutils.int32_t(0), ir.IntType(64)
_LAYER = ir.VectorType(ir.FloatType(), HIDDEN_UNITS)
_ZEROS = ir.Constant(_LAYER, None)


class Network(NamedTuple):
    """score = relu(features · hidden) · output. The feature `one` stands in for biases."""

    hidden: Array  # float32 [feature, unit]
    output: Array  # float32 [unit]


@intrinsic  # type: ignore[untyped-decorator]
def _score(_typing_context: Any, row: Any, hidden: Any, output: Any) -> Any:
    """`relu(row @ hidden) @ output`, which passes over the zeros that most features are.

    The hidden layer is one vector value. As loops it is ten times slower, since the compiler then
    keeps the layer in memory.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        features, matrix, last = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )

        def load_layer(array: Any, index: Any) -> Any:
            layers = builder.bitcast(array.data, _LAYER.as_pointer())
            return builder.load(builder.gep(layers, [index]), align=4)

        total = cgutils.alloca_once_value(builder, _ZEROS)
        with cgutils.for_range_slice(builder, _WORD(0), features.nitems, _WORD(64)) as (start, _):
            used = _nonzero_bits(builder, features, start)
            left = cgutils.alloca_once_value(builder, used)
            with cgutils.for_range(builder, builder.ctpop(used)):
                bits = builder.load(left)
                builder.store(builder.and_(bits, builder.sub(bits, _WORD(1))), left)
                column = builder.add(start, builder.cttz(bits, cgutils.true_bit))
                value = _spread(builder, builder.load(builder.gep(features.data, [column])))
                terms = builder.fmul(value, load_layer(matrix, column))
                builder.store(builder.fadd(builder.load(total), terms), total)
        units = builder.load(total)
        units = builder.select(builder.fcmp_ordered(">", units, _ZEROS), units, _ZEROS)
        terms = builder.fmul(units, load_layer(last, _FIRST))
        while half := terms.type.count // 2:
            halves = (_lanes(builder, terms, range(at, at + half)) for at in (0, half))
            terms = builder.fadd(*halves)
        return builder.extract_element(terms, _FIRST)

    is_packed = all(x.layout == "C" and x.dtype == numba.float32 for x in (row, hidden, output))
    return (numba.float32(row, hidden, output), generate) if is_packed else None


def _lanes(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    """Code for a vector of some of another's lanes."""
    places = ir.Constant(ir.VectorType(cgutils.int32_t, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, places)


def _spread(builder: Any, value: Any) -> Any:
    """Code for a vector that has `value` in all of its 64 lanes."""
    empty = ir.Constant(ir.VectorType(value.type, 64), None)
    return _lanes(builder, builder.insert_element(empty, value, _FIRST), [0] * 64)


def _nonzero_bits(builder: Any, row: Any, start: Any) -> Any:
    """Code for a word with a bit for each of `row[start : start + 64]` that is not 0."""
    count = _spread(builder, builder.trunc(builder.sub(row.nitems, start), cgutils.int32_t))
    is_inside = builder.icmp_signed("<", ir.Constant(count.type, list(range(64))), count)
    address = builder.bitcast(builder.gep(row.data, [start]), _LAYER.as_pointer())
    arguments = address, cgutils.int32_t(4), is_inside, _ZEROS
    signature = ir.FunctionType(_LAYER, [each.type for each in arguments])
    load = cgutils.get_or_insert_function(builder.module, signature, "llvm.masked.load.v64f32.p0")
    is_used = builder.fcmp_unordered("!=", builder.call(load, arguments), _ZEROS)
    return builder.bitcast(is_used, _WORD)


@kernel
def forward(network: Network, features: Array) -> Array:
    """The network's score [row] for each row of `features`, a float32 matrix [row, feature].

    A row's score has the same bits in any batch, which a BLAS product would not give.
    """
    scores = np.empty(len(features), np.float32)
    for i in range(len(features)):
        scores[i] = _score(features[i], network.hidden, network.output)
    return scores


@inline_kernel
def chance_of(network: Network, features: Array) -> float:
    """The probability whose log odds are the network's score for one row of `features`."""
    return float(1 / (1 + np.exp(-_score(features, network.hidden, network.output))))


@kernel
def probabilities(scores: Array, bounds: Array) -> Array:
    """A softmax over each group's `scores` [candidate] and "none of them", whose score is 0.

    `bounds` is [groups + 1]. What a group's probabilities lack of 1 is the chance of NIL.

    >>> probabilities(np.zeros(4, np.float32), np.array([0, 1, 4])).tolist()
    [0.5, 0.25, 0.25, 0.25]
    """
    result = np.empty(len(scores))
    for group in range(len(bounds) - 1):
        own = range(bounds[group], bounds[group + 1])
        highest = np.float32(0)
        for i in own:
            highest = max(highest, scores[i])
        total = np.float64(np.exp(-highest))
        for i in own:
            result[i] = np.exp(max(scores[i] - highest, np.float32(-60)))
            total += result[i]
        for i in own:
            result[i] /= total
    return result
