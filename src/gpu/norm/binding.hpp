// Turns a plan and the arguments of an execution into those of the normalization kernels.
#pragma once

#include <array>

#include "gpu/norm/mapping.hpp"
#include "gpu/runtime/compiled.hpp"
#include "gpu/runtime/stream.hpp"

namespace bnorm::impl::gpu {

// The start of the scratchpad, which LostVariances writes. It is 0 if there is no such launch.
dim_t inverse_sd_bytes(const Problem &problem);

// After that, the scratchpad holds the coefficients of some channels, and then the sums of some
// parts.
struct Scratch {
    Scratch() = default;
    Scratch(const Problem &problem, dim_t channels, dim_t parts, dim_t columns);

    dim_t group_statistics = 0;
    dim_t partial_sums = 0;
    dim_t part_count = 0;
    dim_t plane_columns = 0;
    dim_t part_bytes = 0;
    dim_t bytes = 0;  // With room to align its start.
};

// A kernel, with all of its launch that is known before an execution.
struct Command {
    Command(const Reduction &reduction, const Mapping &mapping, const Scratch &scratch);

    void set_grid(const Grid &chosen);

    // The same for a slice of an open batch, which has only the first of the planned samples.
    Command sliced(const Problem &problem, const Arguments &slice) const;

    Launch launch{};
    Grid grid{};
    bool takes_chain;
    Kernel *kernel = nullptr;
    dim_t group = 0;
};

// Fails on the few placements that the kernels' wider accesses cannot take.
void check_alignment(const Problem &problem, const Chain &chain, const Arguments &args);

// What the kernels get as `layouts`.
OwnedBuffer upload_layouts(const Reduction &reduction);

class Binding {
public:
    // `scratchpad` and `layouts` may be null.
    Binding(const Problem &problem, const Arguments &args, const Argument *scratchpad,
            cl_mem layouts, const Fusion &fusion);

    void enqueue(Submission &submission, const Command &command) const;

private:
    void launch(Submission &submission, const Command &command) const;

    const Problem &problem_;
    const Arguments &args_;
    const Chain &chain_;
    std::array<cl_mem, 18> buffers_;  // In the order of the kernels' arguments.
    VectorStarts starts_{};
    Offsets first_{};  // The number of each tensor's first element, or bit.
    Long scratch_start_ = 0;
    Long batch_weight_;
    bool vectors_are_aligned_ = true;
};

}  // namespace bnorm::impl::gpu
