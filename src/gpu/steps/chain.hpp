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

// The packs of a program. Their lanes are some channels, or some positions of one channel.
struct PackShape {
    dim_t lanes;
    dim_t channels;
    bool has_padding;
};

class Chain {
public:
    // For elements that these two number.
    Chain(const Numbering &channels, const Numbering &positions, bool wide)
        : channels_(channels), positions_(positions), wide_(wide) {}

    void append(int list, const Steps &steps);

    // A bit for each list that has steps.
    int lists() const { return lists_; }
    const std::vector<Operand> &operands() const { return operands_; }

    // For a program that reads the table, and so serves any chain.
    static Defines general_defines() { return define("CHAIN", 1); }
    // For one that knows no other step than a mask, which may be absent.
    static Defines mask_defines();
    Defines unrolled_defines(const PackShape &pack) const;

    void upload(const GpuEngine &engine);

    // Launches a kernel of a program with CHAIN, whose other arguments are `own`.
    template <class... Own>
    void launch(Submission &submission, Kernel &kernel, dim_t groups, dim_t group,
                const Arguments &args, const Own &...own) const {
        OperandStarts starts{};
        std::array<cl_mem, max_step_operands> buffers{};
        for (size_t i = 0; i < operands_.size(); ++i) {
            const Argument *operand = operands_[i].in(args);
            buffers[i] = buffer_of(operand);
            starts.bytes[i] = operand ? operand->start() : 0;
        }
        std::apply(
            [&](auto... operands) {
                submission.launch(kernel, groups, group, own..., uploaded_.get(), starts,
                                  operands...);
            },
            buffers);
    }

private:
    int access_to(const ChainStep &step, const PackShape &pack) const;

    Numbering channels_;
    Numbering positions_;
    bool wide_;
    int lists_ = 0;
    std::vector<ChainStep> table_;
    std::vector<Operand> operands_;
    OwnedBuffer uploaded_;
};

}  // namespace bnorm::impl::gpu
