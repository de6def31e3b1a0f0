#include "cpu/channels/planned_reduction.hpp"

#include <numeric>
#include <utility>

namespace bnorm::impl::cpu {
namespace {

Geometry geometry_of(const Reduction &reduction, const Walker &walker) {
    Geometry geometry = walker.geometry();
    geometry.positions = reduction.positions.count();
    geometry.samples = reduction.samples();
    geometry.element_bytes = size_of(reduction.layouts.src->type);
    geometry.inputs = reduction.layouts.diff_dst ? 2 : 1;
    geometry.reduces = reduction.may_sum();
    dim_t &unit = geometry.channel_unit;
    geometry.call_limit = larger(round_down(geometry.block_limit, unit), unit);
    if (!reduction.problem.recipe.statistics_are_given) {
        // Threads and blocks get whole groups, and whole packs too where that fits the buffers.
        const dim_t group = reduction.problem.space.groups.size;
        const bool fits = std::lcm(unit, group) <= max_block_of(reduction.problem.real());
        if (group > 1) unit = std::lcm(fits ? unit : geometry.width, group);
    }
    return geometry;
}

}  // namespace

PlannedReduction::PlannedReduction(const Reduction &direction, std::unique_ptr<const Walker> chosen,
                                   const KernelSet &kernel_set)
    : reduction(direction),
      walker(std::move(chosen)),
      set(kernel_set),
      quantization(reduction.problem.recipe.find(step_quantize)),
      plan(geometry_of(reduction, *walker), tuning()),
      usual_threads(Threads::usually_up_to(plan.useful_threads())),
      usual_split(plan.split(usual_threads, quantization == nullptr)) {}

// A quantization takes all the positions of a channel, so one thread must have them.
Split PlannedReduction::split_for(const Plan &slice, const Threads &threads) const {
    const int count = threads.up_to(slice.useful_threads());
    const bool is_usual = count == usual_threads && threads.can_meet() && !*reduction.problem.batch;
    return is_usual ? usual_split
                    : slice.split(count, threads.can_meet() && quantization == nullptr);
}

}  // namespace bnorm::impl::cpu
