// A tensor that primitives can be given: a descriptor and a buffer.
#pragma once

#include <memory>

#include "common/memory/memory_desc.hpp"
#include "common/runtime/engine.hpp"

// What every execution asks comes first.
struct bnorm_memory {
    // `handle` is as for bnorm_memory_create().
    bnorm_memory(const bnorm_memory_desc &desc, bnorm_engine &owner, void *handle);

    // The bytes from the start of the buffer to the first element, and to the end of the last.
    const bnorm::impl::Range bytes;
    const bnorm_data_type_t type;
    const bool is_contiguous;
    const std::shared_ptr<bnorm_engine> engine;
    const std::unique_ptr<bnorm::impl::Storage> storage;
    const bnorm_memory_desc md;
};

namespace bnorm::impl {
using Memory = bnorm_memory;
}
