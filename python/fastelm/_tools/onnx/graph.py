"""A graph under construction, whose tensors take Python's operators as NumPy arrays do."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import onnx
from fastelm._runtime.resources import require_memory
from fastelm._runtime.version import __version__
from onnx import helper, numpy_helper

_OPSET = 18
_TEXT_OPSET = 20  # the first with RegexFullMatch, StringSplit and StringConcat
ML_DOMAIN, _ML_OPSET = "ai.onnx.ml", 2  # the part of the standard that has LabelEncoder
_LARGE_BYTES = (
    4096  # a larger constant stays out of subgraphs, which the runtime copies as it loads
)
_LONG_RUN = 16  # of columns, from which a step of its own costs less than gathering them
_MOST_BYTES = 2**31 - 2**24  # Protocol Buffers stop at 2 GiB, and the nodes need a little

_Shape: TypeAlias = Sequence[int | str | None]


def _operator(name: str, reflected: bool = False) -> Callable[[Tensor, Operand], Tensor]:
    def apply(self: Tensor, other: Operand) -> Tensor:
        if not isinstance(other, Tensor) and self.dtype == np.float64:
            other = np.asarray(other, np.float64)
            if not reflected and (shielded := _shielded(name, self, other)) is not None:
                return shielded
        dtype = bool if name in ("Less", "LessOrEqual", "Greater", "GreaterOrEqual") else self.dtype
        return self.graph.node(name, *((other, self) if reflected else (self, other)), dtype=dtype)

    return apply


def _shielded(name: str, x: Tensor, constant: np.ndarray) -> Tensor | None:
    """ONNX Runtime drops `x + c` or `x * c` if a single c is 0 or 1 once rounded to float32.

    That would lose the scaling of a model with one input. These equal forms are left alone.
    """
    if constant.size != 1:
        return None
    if name in ("Add", "Sub") and 0 < abs(constant.item()) < 1e-37:
        return x.op("Sum", constant if name == "Add" else -constant)
    if name in ("Mul", "Div") and 0 < abs(constant.item() - 1) < 1e-6:
        return x.op(name, constant / 2 if name == "Mul" else constant * 2) * 2
    return None


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in the graph. Beside a float64 tensor, any number or array is taken as float64."""

    graph: Graph
    name: str
    dtype: DTypeLike

    __array_ufunc__ = None  # so that `array * tensor` is left to the tensor

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__ = _operator("And"), _operator("Or")
    at_least, at_most = _operator("Max"), _operator("Min")

    def __neg__(self) -> Tensor:
        return self.op("Neg")

    def __abs__(self) -> Tensor:
        return self.op("Abs")

    def __invert__(self) -> Tensor:
        return self.op("Not")

    def op(
        self, name: str, *others: Operand, dtype: DTypeLike | None = None, **attributes: Any
    ) -> Tensor:
        """The operator's result, with this as its first input and by default of this type."""
        return self.graph.node(name, self, *others, dtype=dtype or self.dtype, **attributes)

    def cast(self, dtype: DTypeLike) -> Tensor:
        return self.op("Cast", dtype=dtype, to=_element_type(dtype))

    def equals(self, other: Operand) -> Tensor:
        return self.op("Equal", np.asarray(other, self.dtype), dtype=bool)

    def is_nan(self) -> Tensor:
        return self.op("IsNaN", dtype=bool)

    def clip(self, low: Operand, high: Operand) -> Tensor:
        return self.at_least(low).at_most(high)

    def reshape(self, *shape: int) -> Tensor:
        return self.op("Reshape", shape)

    def shape(self) -> Tensor:
        return self.op("Shape", dtype=np.int64)

    def length(self, axis: int) -> Tensor:
        return self.shape().op("Gather", axis)

    def rows(self, indices: ArrayLike) -> Tensor:
        return self.op("Gather", np.asarray(indices, np.int64))

    def columns(self, indices: ArrayLike) -> Tensor:
        """Gather copies each number alone, so long runs of columns are sliced instead."""
        indices = np.asarray(indices, np.int64)
        runs = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
        if len(indices) < _LONG_RUN * len(runs):
            return self.op("Gather", indices, axis=1)
        return side_by_side([self.op("Slice", run[:1], run[-1:] + 1, [1]) for run in runs])

    def count(self) -> Tensor:
        """How many entries are true."""
        return self.cast(np.int64).op("ReduceSum", keepdims=0)

    def choose(self, if_true: Callable[[], Tensor], if_false: Callable[[], Tensor]) -> Tensor:
        """By this single truth value. Only the chosen branch is run."""
        yes, no = (self.graph.subgraph(lambda f=branch: [f()]) for branch in (if_true, if_false))
        dtype = helper.tensor_dtype_to_np_dtype(yes.output[0].type.tensor_type.elem_type)
        return self.op("If", dtype=dtype, then_branch=yes, else_branch=no)

    def folded(self, step: Callable[..., Tensor], *arrays: Tensor) -> Tensor:
        """This matrix after `total = step(total, a[k], b[k], ...)` for each k."""
        types = (each.dtype for each in (self, *arrays))
        body = self.graph.subgraph(lambda *slices: [step(*slices)], *types, gives=[None, None])
        return self.op("Scan", *arrays, body=body, num_scan_inputs=len(arrays))

    def per_row(self, reduction: str) -> Tensor:
        """Such as the "ReduceMax" of each row, (N, 1)."""
        return self.op(reduction, [1], keepdims=1)

    def times(self, matrix: np.ndarray, *plus: np.ndarray) -> Tensor:
        """Gemm, since ONNX Runtime may fold a factor beside a MatMul into it, as a float32."""
        return self.op("Gemm", matrix, *plus)

    def refusing(self, faults: Tensor, reason: str) -> Tensor:
        """This tensor, but the run fails if any of `faults` is true.

        ONNX has no assertion. An index out of range stops the run, though, and the runtime's
        message names the node, so `reason` is made the node's name.
        """
        zero = look_up(np.zeros(1, self.dtype), faults.count())
        zero.graph.nodes[-1].name = reason
        return self + zero


Operand: TypeAlias = Tensor | ArrayLike  # what is no tensor becomes a constant


def where(condition: Tensor, yes: Operand, no: Operand) -> Tensor:
    """At least one of `yes` and `no` is a tensor, which gives the other its type."""
    dtype = next(each.dtype for each in (yes, no) if isinstance(each, Tensor))
    yes, no = (v if isinstance(v, Tensor) else np.asarray(v, dtype) for v in (yes, no))
    return condition.op("Where", yes, no, dtype=dtype)


def look_up(table: np.ndarray, indices: Tensor) -> Tensor:
    return indices.graph.node("Gather", table, indices, dtype=table.dtype)


def side_by_side(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else parts[0].op("Concat", *parts[1:], axis=1)


@dataclass(eq=False)
class Graph:
    """`reserved` are the names of the inputs and outputs, which no other tensor may take."""

    reserved: frozenset[str] = frozenset()
    metadata: dict[str, str] = field(default_factory=dict)
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    _inputs: list[onnx.ValueInfoProto] = field(default_factory=list)
    _outputs: list[onnx.ValueInfoProto] = field(default_factory=list)
    _constants: dict[str, np.ndarray] = field(default_factory=dict)  # of the subgraph in hand
    _shared: dict[str, np.ndarray] = field(default_factory=dict)  # of the outermost graph
    _numbers: Iterator[int] = field(default_factory=itertools.count)
    _has_ml: bool = False

    def input(self, name: str, dtype: DTypeLike, shape: _Shape, meaning: str = "") -> Tensor:
        kind = _element_type(dtype)
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape, meaning))
        return Tensor(self, name, dtype)

    def reserve(self, name: str, suffix: str) -> str:
        """A name for a further input or output. It gains the `suffix` if it is taken."""
        while name in self.reserved:
            name += suffix
        self.reserved |= {name}
        return name

    def option(self, name: str, default: float, meaning: str) -> Tensor:
        """An input of one number, which need not be fed."""
        self._shared[name] = np.array(default)
        return self.input(name, np.float64, [], meaning)

    def output(self, name: str, value: Tensor, shape: _Shape) -> None:
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, _element_type(value.dtype), shape))

    def constant(self, value: ArrayLike) -> Tensor:
        name, array = self._new_name("constant"), np.asarray(value)
        array = array.astype(object) if array.dtype.kind == "U" else array
        (self._shared if array.nbytes > _LARGE_BYTES else self._constants)[name] = array
        return Tensor(self, name, array.dtype)

    def results(
        self, name: str, inputs: Sequence[Operand], types: Sequence[DTypeLike], **given: Any
    ) -> list[Tensor]:
        """The outputs of an operator. Any input that is not a tensor becomes a constant."""
        names = [(v if isinstance(v, Tensor) else self.constant(v)).name for v in inputs]
        outputs = [Tensor(self, self._new_name(name), dtype) for dtype in types]
        self.nodes.append(helper.make_node(name, names, [each.name for each in outputs], **given))
        self._has_ml |= "domain" in given
        return outputs

    def node(self, name: str, *inputs: Operand, dtype: DTypeLike, **given: Any) -> Tensor:
        return self.results(name, inputs, [dtype], **given)[0]

    def subgraph(
        self,
        body: Callable[..., Sequence[Tensor]],
        *types: DTypeLike,
        takes: _Shape | None = None,
        gives: _Shape | None = None,
    ) -> onnx.GraphProto:
        """What `body` makes of inputs of these types. It may also use any tensor from outside.

        The runtime must be told the shape of what a Loop `takes`, and of what a Scan `gives`.
        """
        outside = self.nodes, self._constants
        self.nodes, self._constants = [], {}
        inputs = [Tensor(self, self._new_name("inner"), dtype) for dtype in types]
        results = body(*inputs)
        own = {name for node in self.nodes for name in node.output}
        outputs = [each if each.name in own else each.op("Identity") for each in results]
        name, constants = self._new_name("body"), _initializers(self._constants)
        proto = helper.make_graph(
            self.nodes, name, _typed(inputs, takes), _typed(outputs, gives), constants
        )
        self.nodes, self._constants = outside
        return proto

    def serialized(self) -> bytes:
        constants = self._shared | self._constants
        size = sum(array.nbytes for array in constants.values())
        if size > _MOST_BYTES:
            raise MemoryError(
                f"the model's weights take {size / 1e9:.1f} GB, and an ONNX file holds 2.1 GB; "
                "fit fewer neurons or features"
            )
        require_memory(4 * size, "the ONNX file", "free some memory")
        has_text = any(i.type.tensor_type.elem_type == _element_type(object) for i in self._inputs)
        opsets = [helper.make_opsetid("", _TEXT_OPSET if has_text else _OPSET)]
        if self._has_ml:
            opsets.append(helper.make_opsetid(ML_DOMAIN, _ML_OPSET))
        model = helper.make_model(
            helper.make_graph(
                self.nodes, "fastelm", self._inputs, self._outputs, _initializers(constants)
            ),
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets),
            producer_name="fastelm",
            producer_version=__version__,
        )
        helper.set_model_props(model, self.metadata)
        return bytes(model.SerializeToString())

    def _new_name(self, stem: str) -> str:
        names = (f"{stem}_{number}" for number in self._numbers)
        return next(name for name in names if name not in self.reserved)


def _initializers(constants: dict[str, np.ndarray]) -> list[onnx.TensorProto]:
    return [numpy_helper.from_array(array, name) for name, array in constants.items()]


def _typed(tensors: Sequence[Tensor], shape: _Shape | None) -> list[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(t.name, _element_type(t.dtype), shape) for t in tensors]


def _element_type(dtype: DTypeLike) -> int:
    """Text has the type `object`."""
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
