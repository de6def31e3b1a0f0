#include "gpu/norm/lost_variances.hpp"

#include <algorithm>

namespace bnorm::impl::gpu {
namespace {

// Most work-items have nothing to do, so there is only one for some thousands of elements.
Grid grid_for(const IndexSpace &space, dim_t group) {
    constexpr dim_t elements_in_a_stop = 1024;
    const dim_t stops = space.groups.size * space.positions.count() / elements_in_a_stop;
    return merging_grid(space.channels.count() / space.groups.size,
                        std::clamp<dim_t>(stops, 1, INT32_MAX), true, group);
}

}  // namespace

std::optional<LostVariances> LostVariances::of(const Problem &problem) {
    if (!problem.checks_variances()) return std::nullopt;
    const Reduction reduction = Reduction::along_positions(problem);
    return LostVariances(reduction, strided_mappings(reduction).sum);
}

// It sums as a forward pass does.
LostVariances::LostVariances(const Reduction &reduction, const Mapping &mapping)
    : reduction_(reduction),
      program_(define("LOST_VARIANCES", 1) + define("WIDE", int{reduction.problem.wide}) +
               define("BACKWARD", 0) + define("FORM", int{form_by_channel}) +
               define("VIEW", int{view_strided}) + define("OFFSET", "long") + define("LANES", 1) +
               define("CHANNELS", 1) + define("LOADS", 1) + define("GROUP", mapping.variant.group) +
               Chain::mask_defines()),
      grid_(grid_for(reduction.problem.space, mapping.variant.group)),
      command_(reduction, mapping, Scratch()),
      fusion_(reduction) {}

void LostVariances::find_kernels(Programs &programs) {
    command_.kernel = &programs.kernel(program_, "find_inverse_sd");
    command_.set_grid(grid_.narrowed(command_.kernel->max_group));
    fusion_.chain.upload(programs.engine);
    layouts_ = upload_layouts(reduction_);
}

void LostVariances::enqueue(Submission &submission, const Arguments &args) const {
    Binding(reduction_.problem, args, args[BNORM_ARG_SCRATCHPAD], layouts_.get(), fusion_)
        .enqueue(submission, command_);
}

}  // namespace bnorm::impl::gpu
