#include "gpu/binding.hpp"

#include <tuple>

#include "common/error.hpp"
#include "gpu/mapping.hpp"

namespace bnorm::impl::gpu {

// Only a buffer over the host's memory, or a submemory, can fail these.
void check_alignment(const Problem &problem, const Arguments &args) {
    constexpr uintptr_t vector_bytes = 16;
    for (const int id : {BNORM_ARG_SRC, BNORM_ARG_SRC_1, BNORM_ARG_DST, BNORM_ARG_DIFF_DST,
                         BNORM_ARG_DIFF_SRC, BNORM_ARG_DIFF_SRC_1}) {
        require(!args[id] || args[id]->storage->place().address % vector_bytes == 0,
                ArgumentName{id},
                " is a cl_mem over misaligned host memory; it must be aligned to 16 bytes");
    }
    for (const auto &[id, bytes] : {std::pair<int, dim_t>{BNORM_ARG_WORKSPACE, 4},
                                    {BNORM_ARG_SCRATCHPAD, bytes_in<real>(problem)}}) {
        require(
            !args[id] || (args[id]->bytes.begin | args[id]->storage->place().address) % bytes == 0,
            ArgumentName{id}, " does not start on a multiple of ", bytes,
            " bytes; on a GPU it must");
    }
}

Binding::Binding(const Problem &problem, const Launch &planned, const Arguments &args,
                 cl_mem layouts)
    : launch_(planned), sums_bytes_(bytes_in<Sums>(problem)) {
    const auto vector = [](Slot &slot, const Memory *memory) {
        if (memory) slot = {memory->bytes.begin, memory->md.type};
        return buffer_of(memory);
    };
    const Memory *mask = args[BNORM_ARG_WORKSPACE];
    const Memory *scratch = args[BNORM_ARG_SCRATCHPAD];
    buffers_ = {buffer_of(args[BNORM_ARG_SRC]),
                buffer_of(args[BNORM_ARG_DIFF_DST]),
                buffer_of(problem.result_in(args)),
                buffer_of(problem.residual_in(args)),
                buffer_of(mask),
                vector(launch_.mean, args[BNORM_ARG_MEAN]),
                vector(launch_.variance, args[BNORM_ARG_VARIANCE]),
                vector(launch_.inv_std, args[BNORM_ARG_INV_STD]),
                vector(launch_.scale, args[BNORM_ARG_SCALE]),
                vector(launch_.shift, args[BNORM_ARG_SHIFT]),
                vector(launch_.diff_scale, args[BNORM_ARG_DIFF_SCALE]),
                vector(launch_.diff_shift, args[BNORM_ARG_DIFF_SHIFT]),
                vector(launch_.running_mean, args[BNORM_ARG_RUNNING_MEAN]),
                vector(launch_.running_variance, args[BNORM_ARG_RUNNING_VARIANCE]),
                vector(launch_.summary, problem.summary_in(args)),
                layouts,
                buffer_of(scratch)};
    launch_.mask.start = mask ? 8 * mask->bytes.begin : 0;
    launch_.factors = scratch ? scratch->bytes.begin : 0;
    launch_.partial_sums = launch_.factors + launch_.padded_channels * bytes_in<Factors>(problem);
    launch_.batch_weight = bits_of(batch_weight_in(args), problem.wide);
    launch_.running_limit = bits_of(running_limit_in(problem, args), problem.wide);
}

void Binding::enqueue(Submission &submission, Kernel &kernel, Launch launch,
                      const Grid &grid) const {
    // OpenCL promises a kernel 1024 bytes of arguments.
    static_assert(sizeof(Launch) + sizeof(buffers_) + sizeof(cl_ulong) <= 1024);
    launch.tiles = grid.tiles;
    launch.steps_per_part = grid.steps_per_part;
    launch.columns = static_cast<int>(grid.columns);
    launch.rows_are_adjacent = grid.rows_are_adjacent;
    const LocalBytes shared{static_cast<size_t>(grid.group * sums_bytes_)};
    std::apply(
        [&](auto... buffers) {
            submission.launch(kernel, grid.work_items(), grid.group, launch, buffers..., shared);
        },
        buffers_);
}

}  // namespace bnorm::impl::gpu
