"""Checking and arranging a call takes far longer than a small normalization. So a call on NumPy
arrays is recorded, and native code repeats it for any later arguments that look the same.
"""

import functools
import operator
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import numpy as np

from bnorm import _core
from bnorm._arrays import Array, Operand, address_of

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
# A function that returns an array, and the slot of its argument if it takes one.
Maker = tuple[Callable[..., Array], int | None]

# The call in progress: its function's replays, and its arguments.
_current: ContextVar[tuple[_core.Replays, tuple[Any, ...], dict[str, Any]]] = ContextVar("call")


def replayed(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    replays = _core.Replays()
    replay = replays.run

    @functools.wraps(function)
    def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        result: Result | None = replay(args, kwargs)
        if result is not None:
            return result
        token = _current.set((replays, args, kwargs))
        try:
            return function(*args, **kwargs)
        finally:
            _current.reset(token)

    return wrapper


def record(
    call: _core.Call,
    operands: list[Operand],
    unused: object,
    results: list[Any],
    pack: Callable[[list[Any]], object],
) -> None:
    """Works out where each operand came from. Slots hold the arguments, and then what is made."""
    replays, args, kwargs = _current.get()
    if type(operands[0].source) is not np.ndarray:
        return
    slots = [*args, *kwargs.values()]
    # Any other array was read as a number, and a signature leaves out the contents of arrays.
    unread = Counter(id(value) for value in slots if isinstance(value, np.ndarray))
    if unread - Counter([id(unused), *(id(operand.source) for operand in operands)]):
        return
    makers: list[Maker] = []

    def slot_of(value: object) -> int | None:
        return next((i for i, other in enumerate(slots) if other is value), None)

    operand_slots = []
    for operand in operands:
        array, source = operand.array, operand.source
        slot = slot_of(source) if isinstance(source, np.ndarray) else None
        if slot is not None and address_of(slots[slot]) == operand.address:
            operand_slots.append(slot)
            continue
        if slot is None:
            makers.append((operand.make or functools.partial(np.asarray, array), None))
        elif array.flags.c_contiguous:
            makers.append((operator.methodcaller("astype", array.dtype, "C"), slot))
        else:
            return
        operand_slots.append(len(slots))
        slots.append(array)
    result_slots = [slot for result in results if (slot := slot_of(result)) is not None]
    replays.remember(args, kwargs, _core.Replay(call, makers, operand_slots, result_slots, pack))
