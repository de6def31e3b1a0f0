// A tensor that primitives can be given: a descriptor and a buffer.
#pragma once

#include <memory>

#include "common/memory/memory_desc.hpp"
#include "common/runtime/engine.hpp"

struct bnorm_memory {
    // `handle` is as for bnorm_memory_create().
    bnorm_memory(const bnorm_memory_desc &desc, bnorm_engine &owner, void *handle);

    const bnorm_memory_desc md;
    // The bytes from the start of the buffer to the first element, and to the end of the last.
    const bnorm::impl::Range bytes;
    // The number of elements if they are contiguous, and else -1. Every execution asks.
    const bnorm_dim_t vector_length;
    const std::shared_ptr<bnorm_engine> engine;
    const std::unique_ptr<bnorm::impl::Storage> storage;
};

namespace bnorm::impl {
using Memory = bnorm_memory;
}
