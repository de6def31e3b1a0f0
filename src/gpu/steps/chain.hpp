// The host's side of kernels/chain.cl: the table of some steps, and their kernel arguments.
#pragma once

#include <array>
#include <tuple>
#include <vector>

#include "common/memory/numbering.hpp"
#include "common/norm/recipe.hpp"
#include "gpu/kernels/launch.h"
#include "gpu/runtime/stream.hpp"

namespace bnorm::impl::gpu {

// A `real`, as a launch carries it.
Long bits_of(double value, bool wide);

// With the axes merged where that changes no offset.
OperandAxes axes_of(const Numbering &numbering, const MemoryDesc &layout);
// Whether regular_offset() is right, and the lanes of a pack are evenly spaced.
bool is_regular(const OperandAxes &axes, dim_t lanes);

class Chain {
public:
    // It has the steps from number `first` on, for elements that these two number.
    Chain(const Steps &steps, size_t first, const Numbering &channels, const Numbering &positions,
          bool wide);

    bool is_empty() const { return table_.size() == 1; }

    // For a program that reads the table, and so serves any chain.
    static Defines general_defines() { return define("CHAIN", 1) + exact_division; }
    // For one whose packs have so many channels and positions. It is unrolled if the operands
    // allow.
    Defines defines(dim_t pack_channels, dim_t pack_positions) const;

    void upload(const GpuEngine &engine);

    // Launches a kernel of a program with CHAIN, whose other arguments are `own`.
    template <class... Own>
    void launch(Submission &submission, Kernel &kernel, dim_t groups, dim_t group,
                const Arguments &args, const Own &...own) const {
        OperandStarts starts{};
        std::array<cl_mem, max_step_operands> buffers{};
        for (size_t i = 0; i < operands_.size(); ++i) {
            const Memory *memory = operands_[i].in(args);
            buffers[i] = buffer_of(memory);
            starts.bytes[i] = memory->bytes.begin;
        }
        std::apply(
            [&](auto... operands) {
                submission.launch(kernel, groups, group, own..., uploaded_.get(), starts,
                                  operands...);
            },
            buffers);
    }

private:
    std::vector<ChainStep> table_;
    std::vector<Operand> operands_;
    OwnedBuffer uploaded_;
};

}  // namespace bnorm::impl::gpu
