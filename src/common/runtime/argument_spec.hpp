// One argument that an operation takes at execution.
#pragma once

#include "common/runtime/argument_ids.hpp"
#include "common/runtime/engine.hpp"

namespace bnorm::impl {

// An output may also be read.
enum class Access { input, output };

// How closely the caller's memory must match an argument's descriptor.
enum class Match {
    tensor,   // Exactly, or as its parent. An output of this kind may be in place of such an input.
    vector,   // Contiguous, and of that type and number of elements, in any shape.
    bytes,    // Contiguous, and at least that large.
    scalar,   // One f32 or f64 value, on the host.
    pattern,  // As a tensor, but for the sizes and strides that the descriptor leaves to run time.
    later,    // The implementation hands it to a primitive that checks it.
};

struct ArgumentSpec {
    int id;
    Access access;
    Match match;
    const MemoryDesc *md;
    const Engine *engine;
    bool optional = false;
    int in_place_of = BNORM_ARG_UNDEF;  // For a vector.
    int slot = slot_of(id);
    dim_t elements = match == Match::pattern ? 0 : md->elements();
};

}  // namespace bnorm::impl
