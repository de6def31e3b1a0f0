"""Chains in bnorm and oneDNN, through their C API."""

import ctypes
from ctypes import c_float, c_int, c_int64, c_void_p

from c_api import (
    DST,
    F32,
    INFERENCE,
    MEAN,
    SCALE,
    SHIFT,
    SRC,
    SRC_1,
    TRAINING,
    VARIANCE,
    Argument,
    Array,
    Library,
    arguments_of,
)

from rivals.cases import EPSILON, Case, Inputs, aligned

USE_SCALE, USE_SHIFT, FUSE_RELU, RMS_NORM = 0x2, 0x4, 0x8, 0x20
WORKSPACE, RESIDUAL, SUM = 64, 0x4000000A, 0x4000000B
BINARY_ADD, WORKSPACE_MD, ALLOCATE = 0x1FFF0, 135, c_void_p(-1)
BLOCKED_TAGS = {"nChw8c": 102, "nChw16c": 78}
# The algorithm, its alpha and its beta.
ACTIVATIONS = {"ReLU": (0x20, c_float(0), c_float(0)), "SiLU": (0x2C, c_float(1), c_float(0))}


class Execution(ctypes.Structure):
    """As in execute_all.c."""

    _fields_ = (("primitive", c_void_p), ("nargs", c_int), ("args", ctypes.POINTER(Argument)))


class LibraryChain:
    """Its links take turns with two buffers. Unless it `fuses`, each step is a pass of its own."""

    def __init__(
        self,
        library: Library,
        runner: ctypes.CDLL,
        case: Case,
        inputs: Inputs,
        layout: str,
        fuses: bool,
        links: int,
    ) -> None:
        self.library, self.runner, self.case, self.fuses = library, runner, case, fuses
        self.execute = library.function("primitive_execute")
        self.arrays = [aligned(inputs.x, layout) for _ in range(4)]
        self.statistics = [aligned(inputs.scale) for _ in range(2)]
        if layout in BLOCKED_TAGS:
            dims = (c_int64 * 4)(*case.shape)
            self.data = library.create(
                "memory_desc_create_with_tag", 4, dims, F32, BLOCKED_TAGS[layout]
            )
        else:
            self.data = library.describe(self.arrays[0])
        self.result = self.arrays[2 + (links - 1) % 2]
        self.steps: list[Execution] = []

        desc = self.describe_normalization()
        others = self.other_arguments(desc, inputs)
        x, total, *results = (library.wrap(array, self.data) for array in self.arrays)
        residual = library.wrap(inputs.residual)
        normalize = library.create("primitive_create", desc)
        for link in range(links):
            self.append_link(normalize, others, x, residual, total, results[link % 2])
            x, residual = results[link % 2], total if case.keeps_sum else residual
        self.executions = (Execution * len(self.steps))(*self.steps)

    def __call__(self) -> Array:
        if self.runner.execute_all(
            self.execute, self.library.stream, len(self.executions), self.executions
        ):
            raise RuntimeError("an execution failed")
        return self.result

    def describe(self, name: str, *arguments: object) -> c_void_p:
        return self.library.create(f"{name}_primitive_desc_create", self.library.engine, *arguments)

    def describe_normalization(self) -> c_void_p:
        library, case, data = self.library, self.case, self.data
        attr = library.create("primitive_attr_create")
        if self.fuses and case.adds:
            library.call(
                "primitive_attr_set_residual", attr, data, None, data if case.keeps_sum else None
            )
        flags = USE_SCALE | (RMS_NORM if case.kind == "RMS" else USE_SHIFT)
        if self.fuses and case.kind == "batch":
            flags |= FUSE_RELU
        elif self.fuses and case.activation:
            ops = library.create("post_ops_create")
            library.call("post_ops_append_eltwise", ops, *ACTIVATIONS[case.activation])
            library.call("primitive_attr_set_post_ops", attr, ops)
        rest = c_float(EPSILON), flags, attr
        if case.kind == "batch":
            return self.describe("batch_normalization_forward", TRAINING, data, data, *rest)
        if case.is_image:
            return self.describe(
                "group_normalization_forward", INFERENCE, data, data, c_int64(case.groups), *rest
            )
        return self.describe("layer_normalization_forward", INFERENCE, data, data, None, *rest)

    def other_arguments(self, desc: c_void_p, inputs: Inputs) -> dict[int, c_void_p]:
        library = self.library
        others = {SCALE: library.wrap(inputs.scale)}
        if self.case.kind != "RMS":
            others[SHIFT] = library.wrap(inputs.shift)
        if self.case.kind == "batch":
            others[MEAN], others[VARIANCE] = map(library.wrap, self.statistics)
        if self.case.kind == "batch" and self.fuses:
            workspace = c_void_p()
            library.call("primitive_desc_query", desc, WORKSPACE_MD, 0, ctypes.byref(workspace))
            others[WORKSPACE] = library.create("memory_create", workspace, library.engine, ALLOCATE)
        return others

    def append_link(
        self,
        normalize: c_void_p,
        others: dict[int, c_void_p],
        x: c_void_p,
        residual: c_void_p,
        total: c_void_p,
        y: c_void_p,
    ) -> None:
        case, data = self.case, self.data
        arguments = {SRC: x, DST: y, **others}
        if case.adds and self.fuses:
            arguments |= (
                {RESIDUAL: residual, SUM: total} if case.keeps_sum else {RESIDUAL: residual}
            )
        elif case.adds:
            arguments[SRC] = total if case.keeps_sum else y
            add = self.describe("binary", BINARY_ADD, data, data, data, None)
            self.append(
                self.library.create("primitive_create", add),
                {SRC: residual, SRC_1: x, DST: arguments[SRC]},
            )
        self.append(normalize, arguments)
        if case.activation and not self.fuses:
            algorithm, alpha, beta = ACTIVATIONS[case.activation]
            activate = self.describe(
                "eltwise_forward", INFERENCE, algorithm, data, data, alpha, beta, None
            )
            self.append(self.library.create("primitive_create", activate), {SRC: y, DST: y})

    def append(self, primitive: c_void_p, memories: dict[int, c_void_p]) -> None:
        self.steps.append(Execution(primitive, len(memories), arguments_of(memories)))
