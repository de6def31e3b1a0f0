// One argument that an operation takes at execution.
#pragma once

#include "common/base/type_size.hpp"
#include "common/runtime/argument_ids.hpp"
#include "common/runtime/engine.hpp"

namespace bnorm::impl {

// An output may also be read.
enum class Access : uint8_t { input, output };

// How closely the caller's memory must match an argument's descriptor.
enum class Match : uint8_t {
    tensor,   // Exactly, or as its parent. An output of this kind may be in place of such an input.
    samples,  // As a tensor, with the sizes that src has along the axes of an open batch.
    vector,   // Contiguous, and of that type and number of elements, in any shape.
    bytes,    // Contiguous, and at least that large.
    scalar,   // One f32 or f64 value, on the host.
    pattern,  // As a tensor, but for the sizes and strides that the descriptor leaves to run time.
    later,    // The implementation hands it to a primitive that checks it.
};

// It has what a successful check needs of the descriptor, so that few cache lines are read.
struct ArgumentSpec {
    ArgumentSpec(int argument, Access use, Match rule, const MemoryDesc &desc, const Engine &owner)
        : id(argument),
          slot(static_cast<uint8_t>(slot_of(argument))),
          access(use),
          match(rule),
          alignment(static_cast<uint8_t>(rule == Match::bytes ? 1 : size_of(desc.type))),
          type(desc.type),
          md(&desc),
          engine(&owner),
          bytes(desc.has_runtime_values() ? Range{} : desc.bytes_touched()) {}

    int id;
    int in_place_of = BNORM_ARG_UNDEF;  // For a vector.
    uint8_t slot;
    Access access;
    Match match;
    bool optional = false;
    uint8_t alignment;
    uint16_t sample_axes = 0;  // A bit for each axis of an open batch that it varies along.
    bnorm_data_type_t type;
    const MemoryDesc *md;
    const Engine *engine;
    Range bytes;             // If it has samples, those of the first.
    dim_t sample_bytes = 0;  // From each of its samples to the next.
};

}  // namespace bnorm::impl
