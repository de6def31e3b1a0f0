// A tensor that a normalization reads or writes, seen along the axes of the index space.
#pragma once

#include "common/runtime/arguments.hpp"

namespace bnorm::impl {

struct Operand {
    Operand() = default;
    Operand(int argument, const MemoryDesc &strides, AxisSet own_axes)
        : layout(&strides), axes(own_axes), slot(slot_of(argument)) {}
    Operand(const ArgumentSpec &argument, const MemoryDesc &strides, AxisSet own_axes)
        : layout(&strides), axes(own_axes), slot(argument.slot) {}

    // Whether the problem has this operand. An execution may still leave out an optional one.
    explicit operator bool() const { return layout != nullptr; }
    bool is_from_attribute() const { return slot >= fixed_slots; }
    const Argument *in(const Arguments &args) const { return args.in_slot(slot); }

    const MemoryDesc *layout = nullptr;  // It has the dims of src, but for statistics of groups.
    AxisSet axes;                        // Those that it varies along. The others have stride 0.
    int slot = 0;
    bool is_one_value = false;  // In any batch. A size of 1 could also be that of a single sample.
};

}  // namespace bnorm::impl
