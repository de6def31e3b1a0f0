// The memories of one execution, checked against what the primitive takes.
#pragma once

#include <array>
#include <vector>

#include "common/memory.hpp"
#include "common/operation.hpp"

namespace bnorm::impl {

class Arguments {
public:
    static constexpr size_t capacity = 16;

    // Fails unless every parameter is given once, matches, and overlaps nothing that it may not.
    // `allow_no_data` admits memories without a buffer, for an operation with no elements.
    Arguments(const std::vector<Parameter> &parameters, const bnorm_exec_arg_t *given, int count,
              bool allow_no_data);

    // Adds the scratchpad that the primitive owns.
    void set_scratchpad(const Memory *scratchpad) { scratchpad_ = scratchpad; }

    // Null if the argument is not used, or has no buffer.
    const Memory *operator[](int id) const {
        for (size_t i = 0; i < parameters_.size(); ++i) {
            if (parameters_[i].id == id) return memories_[i];
        }
        return id == BNORM_ARG_SCRATCHPAD ? scratchpad_ : nullptr;
    }

private:
    void check_overlaps() const;

    const std::vector<Parameter> &parameters_;
    std::array<const Memory *, capacity> memories_{};
    const Memory *scratchpad_ = nullptr;
};

}  // namespace bnorm::impl
