// The memories of one execution, checked against what the primitive takes.
#pragma once

#include <array>
#include <vector>

#include "common/runtime/argument_ids.hpp"
#include "common/runtime/argument_spec.hpp"
#include "common/runtime/memory.hpp"

namespace bnorm::impl {

class Arguments {
public:
    // Fails unless every argument is given once, matches, and overlaps nothing that it may not.
    // `allow_no_data` admits memories without a buffer even if they have elements.
    Arguments(const std::vector<ArgumentSpec> &specs, const bnorm_exec_arg_t *given, int count,
              bool allow_no_data);
    Arguments(const Arguments &) = delete;
    Arguments &operator=(const Arguments &) = delete;

    // Adds the scratchpad that the primitive owns.
    void set_scratchpad(const Memory &scratchpad) {
        memories_[slot_of(BNORM_ARG_SCRATCHPAD)] = &scratchpad;
    }

    // Null if the argument is not used, or has no buffer.
    [[gnu::always_inline]] const Memory *operator[](int id) const { return memories_[slot_of(id)]; }
    const Memory *in_slot(int slot) const { return memories_[slot]; }

    // The caller's handle, even if its tensor is empty.
    bnorm_memory_t as_given(const ArgumentSpec &spec) const { return given_[spec.slot]; }

private:
    // Room for a submemory that stands in for its parent. Most executions never touch it.
    union Slice {
        Slice() {}  // NOLINT(modernize-use-equals-default): that would be deleted.
        Memory memory;
    };

    const Memory &match(const ArgumentSpec &spec, const Memory &given);
    void check_overlaps(const std::vector<ArgumentSpec> &specs) const;

    std::array<bnorm_memory_t, argument_slots> given_{};
    std::array<const Memory *, argument_slots> memories_{};
    std::array<Slice, argument_slots> slices_;
};

}  // namespace bnorm::impl
