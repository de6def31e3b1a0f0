// The interface through which the common layer reaches a device.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "bnorm_types.h"
#include "common/memory/memory_desc.hpp"
#include "common/runtime/implementation.hpp"

namespace bnorm::impl {

using Engine = bnorm_engine;
using Stream = bnorm_stream;
class Folding;
class MomentsMerge;
class Reorder;
struct Problem;

template <class Request>
using ImplList = std::vector<Candidate<Request>>;

// The implementations of each operation, best first.
struct ImplLists {
    ImplList<Problem> normalization;
    ImplList<MomentsMerge> moments_merge;
    ImplList<Folding> folding;
    ImplList<Reorder> reorder;
};

// A buffer on an engine: the library's or the caller's.
class Storage {
public:
    // Where the buffer lies, for the checks of execution.
    struct Place {
        const void *space = nullptr;  // Buffers in different spaces cannot overlap.
        uintptr_t address = 0;
        uint64_t capacity = UINT64_MAX;  // In bytes, where the engine knows it.
    };

    virtual ~Storage() = default;

    void *handle() const { return handle_; }
    const Place &place() const { return place_; }

    virtual void set_handle(void *handle) = 0;
    virtual void *map() = 0;
    virtual void unmap(void *mapped) = 0;

protected:
    void point_at(void *handle, const Place &place) {
        handle_ = handle;
        place_ = place;
    }

private:
    void *handle_ = nullptr;
    Place place_;
};

}  // namespace bnorm::impl

struct bnorm_engine : std::enable_shared_from_this<bnorm_engine> {
    // Where a rectifier records the bit of each element.
    struct Workspace {
        bnorm_memory_desc layout;  // With strides in bits.
        bnorm_dim_t bytes;
    };

    virtual ~bnorm_engine() = default;

    virtual bnorm_engine_kind_t kind() const = 0;
    virtual std::unique_ptr<bnorm_stream> create_stream(unsigned flags) = 0;

    // `handle` is as for bnorm_memory_create().
    virtual std::unique_ptr<bnorm::impl::Storage> create_storage(size_t bytes, void *handle) = 0;

    // Whether this engine's primitives can use memory that was created on `other`.
    virtual bool can_access(const bnorm_engine &other) const = 0;

    virtual const bnorm::impl::ImplLists &impls() const = 0;

    // All of an engine's implementations share it, so any backward pass can follow any forward one.
    virtual Workspace workspace_for(const bnorm_memory_desc &src,
                                    bnorm::impl::AxisSet kept) const = 0;

    // The reference that the C handle stands for. Everything made on the engine has its own.
    std::shared_ptr<bnorm_engine> callers_reference;
};

struct bnorm_stream {
    explicit bnorm_stream(bnorm_engine &owner) : engine(owner.shared_from_this()) {}
    virtual ~bnorm_stream() = default;

    virtual void wait() = 0;

    const std::shared_ptr<bnorm_engine> engine;
    // Whether an execution must first wait for work that it cannot queue behind.
    bool executes_on_caller = false;
};
