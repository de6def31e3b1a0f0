// What a pipeline decides when it is made: its kernels, its strips and its stashes.
#include <algorithm>

#include "cpu/channels/pipeline.hpp"

namespace bnorm::impl::cpu {

Pipeline::Pipeline(const Reduction &reduction, const View &view, const KernelSet &set, Phase phase,
                   bnorm_data_type_t real, bool blanks)
    : reduction_(reduction),
      view_(view),
      set_(set),
      phase_(phase),
      real_(real),
      fusion_{false, Rest({}, real)},
      centers_masked_(blanks && phase == Phase::sum) {
    // Where there are strips anyway, their loop for an activation is the faster one.
    const bool may_activate = set.activating != nullptr && real == bnorm_f32;
    fuse(blanks, may_activate);
    if (fusion_.activation && has_strips()) fuse(blanks, false);
    if (reduction.problem.backward) choose_backward_kernels();
    if (has_strips()) {
        choose_strips();
    } else if (phase == Phase::sum && !reduction.problem.backward) {
        choose_writing_sums();
    }
}

void Pipeline::fuse(bool blanks, bool may_activate) {
    const Problem &problem = reduction_.problem;
    fusion_ = fuse_into_channel_kernels(problem, real_, blanks, may_activate);
    Rest &rest = fusion_.rest;
    const Operand stash = stash_of(problem);
    if (phase_ != Phase::apply) rest.after.clear();
    if (phase_ != Phase::apply && !problem.backward) fusion_.activation.reset();
    if (phase_ == Phase::stash) {
        rest.stored = stash;
        take_last(rest.before, step_narrow);  // Storing rounds too.
    } else if (stash || phase_ == Phase::sum) {
        rest.stored = {};
        if (stash) rest.before.clear();
    }
    choose_kernel();
    for (const Role role : data_roles) {
        staged_[role] = uses(role) && (view_.rearranged[role] || has_steps_on(role) ||
                                       reduction_.layouts[role]->type != kernel_type_);
    }
}

bool Pipeline::uses(Role role) const {
    const Problem &problem = reduction_.problem;
    if (reduction_.layouts[role] == nullptr) return false;
    if (phase_ != Phase::apply)
        return role == Role::src ||
               (problem.backward && (role == Role::diff_dst || role == Role::workspace));
    return role != Role::src || kernel_reads_src() || problem.recomputes();
}

bool Pipeline::kernel_reads_src() const {
    const Problem &problem = reduction_.problem;
    return phase_ == Phase::sum || fusion_.activation ||
           !(problem.backward && problem.recipe.statistics_are_given);
}

bool Pipeline::has_steps_on(Role role) const {
    if (role == Role::src && centers_masked_) return true;
    if (role == Role::result) return !fusion_.rest.after.empty();
    return role == reduction_.problem.input() && !fusion_.rest.before.empty();
}

// The kernel for the tensors' own type if they have one and there is one, and else that for Real.
void Pipeline::choose_kernel() {
    const bool backward = reduction_.problem.backward;
    const bool activates = fusion_.activation.has_value();
    const bool gates = uses(Role::workspace) && fusion_.rectifies;
    const auto terms = static_cast<int>(gates ? Terms::gated_gradients : terms_of(reduction_));
    const bool is_plain = !fusion_.rectifies && !activates && kernel_reads_src() &&
                          !uses(Role::extra) && !has_position_values(reduction_);
    const auto applier =
        backward ? (is_plain ? &DataKernels::plain_backward : &DataKernels::fused_backward)
                 : (is_plain ? &DataKernels::plain_forward : &DataKernels::fused_forward);
    const auto find = [&](bnorm_data_type_t type) {
        kernel_type_ = type;
        return kernels_ = set_.find(view_.family, activates, type, [&](const DataKernels &kernels) {
            return phase_ == Phase::sum ? kernels.sums[terms] != nullptr
                                        : kernels.*applier != nullptr;
        });
    };

    const bnorm_data_type_t own =
        reduction_.layouts[uses(Role::src) ? Role::src : Role::diff_dst]->type;
    const bool needs_real =
        std::any_of(std::begin(data_roles), std::end(data_roles), [&](Role role) {
            return uses(role) && (reduction_.layouts[role]->type != own || has_steps_on(role));
        });
    if (needs_real || real_ == bnorm_f64 || !find(own)) find(real_);
    sum_kernel_ = kernels_->sums[terms];
    apply_kernel_ = kernels_->*applier;
    weighing_kernel_ = backward ? apply_kernel_ : kernels_->fused_forward;
}

// Those for a gradient that was stashed after its slope, and for an activation's input that a strip
// needs.
void Pipeline::choose_backward_kernels() {
    const auto find = [&](Family family, bool activates, bnorm_data_type_t type) {
        return set_.find(family, activates, type, [](const DataKernels &kernels) {
            return kernels.plain_backward != nullptr;
        });
    };
    const bool has_runs = view_.family == Family::runs;
    if (!fusion_.activation && reduction_.problem.recomputes())
        recomputing_kernels_ =
            find(has_runs != reduction_.is_across ? Family::runs : Family::columns, false, real_);
    if (!has_costly_slope()) return;
    if (const DataKernels *kernels = find(view_.family, kernel_type_ != real_, kernel_type_))
        stashed_kernel_ = kernels->plain_backward;
    if (!has_runs) return;
    const MergedAxes &axes = view_.axes;
    const dim_t rows = reduction_.positions.count() / axes.positions;
    buffered_channels_ = max_stashed_gradients / (rows * buffered_run()) * axes.width;
}

void Pipeline::choose_writing_sums() {
    const Problem &problem = reduction_.problem;
    const auto find = [&](SumKernel DataKernels::*kernel) {
        const DataKernels *found = set_.find(view_.family, false, kernel_type_,
                                             [&](const DataKernels &own) { return own.*kernel; });
        return found ? found->*kernel : nullptr;
    };
    trailing_kernel_ = find(&DataKernels::apply_and_sum);
    if (stash_of(problem)) addend_ = channel_addend_of(problem);
    if (!addend_) return;
    adding_kernel_ = find(&DataKernels::add_and_sum);
    addend_placement_ = placement_of(*addend_.layout, reduction_.channels);
}

bool Pipeline::can_apply_for(const Pipeline &applying) const {
    return trailing_kernel_ && !applying.has_strips() &&
           applying.apply_kernel_ == applying.kernels_->plain_forward;
}

// Runs are cut at whole packs, which are whole bytes of workspace. The runs of columns are not cut,
// and come in whole packs of columns.
void Pipeline::choose_strips() {
    const MergedAxes &axes = view_.axes;
    const bool has_runs = view_.family == Family::runs;
    const bool rearranges =
        std::any_of(std::begin(data_roles), std::end(data_roles),
                    [&](Role role) { return uses(role) && view_.rearranged[role]; });
    // A transposition needs its width. Without one, half the room keeps three strips in the cache.
    const dim_t capacity = max_tile_strip_bytes / size_of(real_) / (rearranges ? 1 : 2);
    dim_t channels = rearranged_channels;
    if (!rearranges) {
        // Sums pay for each column of a strip. A result is best written in the order of memory.
        const dim_t rows_of_columns = phase_ == Phase::sum ? 8 : 1;
        channels = has_runs
                       ? capacity / axes.positions
                       : larger(round_down(capacity / rows_of_columns / axes.positions, max_lanes),
                                max_lanes);
    }
    strip_runs_ = std::clamp<dim_t>(channels / axes.width, 1, axes.runs.size);

    const dim_t most_positions = capacity / (smaller(strip_runs_, view_.sample_runs) * axes.width);
    strip_positions_ = has_runs && most_positions < axes.positions
                           ? round_down(most_positions, max_lanes)
                           : axes.positions;
    if (has_runs) strip_runs_ = smaller(strip_runs_, capacity / (strip_positions_ * axes.width));
    strip_outer_ =
        strip_positions_ == axes.positions ? larger(most_positions / axes.positions, 1) : 1;
}

bool Pipeline::only_rearranges_gradient() const {
    return staged_.diff_dst && !staged_.src && !staged_.result && !staged_.extra &&
           !has_steps_on(Role::diff_dst) && reduction_.layouts.diff_dst->type == kernel_type_;
}

// A rectifier's slope is found again sooner than it would be written and read.
bool Pipeline::has_costly_slope() const {
    return fusion_.activation && reduction_.problem.backward &&
           !is_rectifier(fusion_.activation->kind) &&
           !reduction_.problem.recipe.statistics_are_given;
}

bool Pipeline::can_stash_in_result() const {
    if (!fusion_.activation) return only_rearranges_gradient();
    return has_costly_slope() && kernel_type_ == bnorm_f32;
}

}  // namespace bnorm::impl::cpu
