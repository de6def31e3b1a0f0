// A tensor that primitives can be given: a descriptor and a buffer.
#pragma once

#include <memory>

#include "common/memory/memory_desc.hpp"
#include "common/runtime/engine.hpp"

namespace bnorm::impl {

// What an execution sees of a tensor. It owns nothing.
struct Memory {
    Memory(const MemoryDesc &desc, Engine &owner, Storage &buffer);

    const MemoryDesc &md;
    // The bytes from the start of the buffer to the first element, and to the end of the last.
    const Range bytes;
    // The number of elements if they are contiguous, and else -1. Every execution asks.
    const dim_t vector_length;
    Engine *const engine;
    Storage *const storage;
};

// A base class, so that it exists before the Memory that refers to it.
struct MemoryOwner {
    MemoryOwner(const MemoryDesc &desc, Engine &owner, void *handle);

    const MemoryDesc own_md;
    const std::shared_ptr<Engine> own_engine;
    const std::unique_ptr<Storage> own_storage;
};

}  // namespace bnorm::impl

struct bnorm_memory : private bnorm::impl::MemoryOwner, bnorm::impl::Memory {
    // `handle` is as for bnorm_memory_create().
    bnorm_memory(const bnorm_memory_desc &desc, bnorm_engine &owner, void *handle)
        : MemoryOwner(desc, owner, handle), Memory(own_md, owner, *own_storage) {}
};
