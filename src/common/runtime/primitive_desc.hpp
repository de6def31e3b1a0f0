// An operation, and the implementation chosen for it from the engine's impl list.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/runtime/operation.hpp"

struct bnorm_primitive_desc {
public:
    // Takes the first implementation that accepts, and fails if none does.
    explicit bnorm_primitive_desc(std::shared_ptr<const bnorm::impl::Operation> operation);

    // Returns false, and keeps the current implementation, if no later one accepts.
    bool next_implementation();

    // A copy that stays with the current implementation.
    bnorm_primitive_desc pinned() const;

    const bnorm::impl::Operation &operation() const { return *operation_; }
    bnorm::impl::Implementation &implementation() const { return *implementation_; }

    // Fails if the implementation has no cache blob.
    const bnorm::impl::CodeCache &code_cache() const;

    // What the caller, or else the primitive, must provide as scratch; of rank 0 if nothing.
    const bnorm_memory_desc &user_scratchpad() const;
    const bnorm_memory_desc &library_scratchpad() const;

    void query(bnorm_query_t what, int index, void *result) const;

    // For verbose output: engine, kind, implementation and problem.
    std::string describe() const { return describe(name_); }

private:
    std::string describe(const char *implementation_name) const;
    const bnorm_memory_desc &descriptor(bnorm_query_t what, int index) const;

    std::shared_ptr<const bnorm::impl::Operation> operation_;
    std::shared_ptr<bnorm::impl::Implementation> implementation_;
    const char *name_ = "";
    size_t next_candidate_ = 0;
    bnorm_memory_desc scratchpad_;
};

namespace bnorm::impl {
using PrimitiveDesc = bnorm_primitive_desc;
}
