#include "cpu/channels/pipeline.hpp"

#include <algorithm>
#include <utility>

namespace bnorm::impl::cpu {
namespace {

constexpr Role data_roles[] = {Role::src, Role::diff_dst, Role::result, Role::extra};

const void *after(const void *values, bnorm_data_type_t real, dim_t count) {
    return values ? static_cast<const char *>(values) + count * size_of(real) : nullptr;
}

bool rounds(const Problem &problem) {
    return problem.recipe.normalized_rounding != bnorm_data_type_undef;
}

// A tile in which channels and positions have changed places, for the other family of kernels.
Tile transposed(Tile tile, Family family) {
    if (family == Family::runs) {
        tile.outer = tile.runs;
        tile.outer_stride = tile.run_stride;
        tile.runs = std::exchange(tile.positions, 1);
    } else {
        tile.positions = tile.runs;
        tile.runs = std::exchange(tile.outer, 1);
        tile.run_stride = tile.outer_stride;
    }
    return tile;
}

}  // namespace

void advance(Tile &tile, const DataLayouts &layouts, const Offsets &offsets) {
    const auto move = [&](Role role) {
        void *&data = tile.data[role];
        if (data) data = address_in(data, role, layouts[role]->type, offsets[role]);
    };
    move(Role::src);
    move(Role::diff_dst);
    move(Role::result);
    move(Role::extra);
    move(Role::workspace);
}

Pipeline::Pipeline(const Reduction &reduction, const View &view, const KernelSet &set, Phase phase,
                   bnorm_data_type_t real, bool blanks)
    : reduction_(reduction),
      view_(view),
      set_(set),
      stage_kernels_(set.stages_in(real)),
      math_(set.channel_kernels_in(real)),
      phase_(phase),
      real_(real),
      activation_(reduction.problem.recipe.activation()),
      blanks_(blanks) {
    const Problem &problem = reduction.problem;
    const size_t steps =
        phase == Phase::apply || problem.backward ? problem.recipe.steps.size() : 0;
    kernel_rectifies_ =
        steps > 0 && activation_.kind == step_relu && !problem.recomputes() && !rounds(problem);
    has_staged_steps_ = steps > (kernel_rectifies_ ? 1U : 0U);
    adds_ = problem.addend && (phase == Phase::add || !home_of_sum(problem));
    finishes_ = phase == Phase::apply &&
                (blanks || rounds(problem) || problem.diff_sum || problem.result_scales);
    choose_kernel();
    list_stages();
    if (!stages_.empty()) choose_strips();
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
    return phase_ == Phase::sum || !(problem.backward && problem.recipe.statistics_are_given);
}

// The kernel for the tensors' own type if they have one and there is one, and else that for Real.
void Pipeline::choose_kernel() {
    const bool backward = reduction_.problem.backward;
    const bool gates = uses(Role::workspace) && kernel_rectifies_;
    const auto terms = static_cast<int>(gates ? Terms::gated_gradients : terms_of(reduction_));
    const bool is_plain = !kernel_rectifies_ && kernel_reads_src() && !uses(Role::extra) &&
                          !has_position_values(reduction_);
    const auto applier =
        backward ? (is_plain ? &DataKernels::plain_backward : &DataKernels::fused_backward)
                 : (is_plain ? &DataKernels::plain_forward : &DataKernels::fused_forward);
    const auto find = [&](bnorm_data_type_t type) {
        kernel_type_ = type;
        return kernels_ = set_.find(view_.family, type, [&](const DataKernels &kernels) {
            return phase_ == Phase::sum ? kernels.sums[terms] != nullptr
                                        : kernels.*applier != nullptr;
        });
    };

    const bnorm_data_type_t own =
        reduction_.layouts[uses(Role::src) ? Role::src : Role::diff_dst]->type;
    const bool is_shared = std::all_of(
        std::begin(data_roles), std::end(data_roles),
        [&](Role role) { return !uses(role) || reduction_.layouts[role]->type == own; });
    const bool has_stages = has_staged_steps_ || adds_ || blanks_ || finishes_;
    if (!is_shared || has_stages || real_ == bnorm_f64 || !find(own)) find(real_);
    sum_kernel_ = kernels_->sums[terms];
    apply_kernel_ = kernels_->*applier;
    weighing_kernel_ = backward ? apply_kernel_ : kernels_->fused_forward;
    if (!reduction_.problem.recomputes()) return;
    const bool has_runs = (view_.family == Family::runs) != reduction_.is_across;
    recomputing_kernels_ =
        set_.find(has_runs ? Family::runs : Family::columns, real_,
                  [](const DataKernels &kernels) { return kernels.fused_forward != nullptr; });
}

// Every input is read before any output is written, because an output may be in place of any.
void Pipeline::list_stages() {
    list_stages_before_kernel();
    if (phase_ == Phase::add) return add_stage(Stage::Kind::write_sum, Role::src);
    add_stage(Stage::Kind::kernel, Role::src);
    if (phase_ == Phase::apply) list_stages_after_kernel();
    if (stages_.size() == 1) stages_.clear();
}

void Pipeline::list_stages_before_kernel() {
    using Kind = Stage::Kind;
    const bool backward = reduction_.problem.backward;
    const bool gates = has_staged_steps_ && backward;
    const bool blanks_src = blanks_ && phase_ == Phase::sum;
    add_transfer(Kind::read, Role::src, adds_ || blanks_src);
    add_transfer(Kind::read, Role::diff_dst, gates || blanks_);
    if (!backward) add_transfer(Kind::read, Role::extra, false);
    if (adds_) add_stage(Kind::add, Role::src);
    if (blanks_src) add_stage(Kind::blank, Role::src);
    if (blanks_ && backward) add_stage(Kind::blank, Role::diff_dst);
    if (gates) add_stage(uses(Role::workspace) ? Kind::gate : Kind::recompute, Role::diff_dst);
}

void Pipeline::list_stages_after_kernel() {
    using Kind = Stage::Kind;
    const Problem &problem = reduction_.problem;
    const Steps &steps = problem.recipe.steps;
    const bool chains = has_staged_steps_ && !problem.backward;
    const bool only_activates =
        chains && steps.size() == 1 && !steps[0].operand && !view_.rearranged.result && !finishes_;
    if (rounds(problem)) add_stage(Kind::round_and_scale, Role::result);
    if (chains && uses(Role::workspace) && !kernel_rectifies_) add_stage(Kind::mark, Role::result);
    if (chains && !only_activates) add_stage(Kind::chain, Role::result);
    if (problem.diff_sum) add_stage(Kind::add_gradient, Role::result);
    if (problem.result_scales) add_stage(Kind::quantize, Role::result);
    if (blanks_) add_stage(Kind::blank, Role::result);
    if (adds_ && problem.sum) add_stage(Kind::write_sum, Role::src);
    add_transfer(only_activates ? Kind::activate_and_write : Kind::write, Role::result,
                 chains || finishes_);
    if (problem.backward) add_transfer(Kind::write, Role::extra, false);
}

void Pipeline::add_transfer(Stage::Kind kind, Role role, bool needs_buffer) {
    if (!uses(role)) return;
    const bnorm_data_type_t type = reduction_.layouts[role]->type;
    const bool rearranges = view_.rearranged[role];
    const bool converts = type != kernel_type_ || (needs_buffer && !rearranges);
    if (!converts && !rearranges) return;
    stages_.push_back({kind, role, converts ? stage_kernels_.load_of(type) : nullptr,
                       converts ? stage_kernels_.store_of(type) : nullptr});
}

// Runs are cut at whole packs, which are whole bytes of workspace. The runs of columns are not cut,
// and come in whole packs of columns.
void Pipeline::choose_strips() {
    const MergedAxes &axes = view_.axes;
    const bool has_runs = view_.family == Family::runs;
    const bool rearranges = std::any_of(stages_.begin(), stages_.end(), [&](const Stage &stage) {
        return stage.kind != Stage::Kind::kernel && view_.rearranged[stage.role];
    });
    // A transposition needs its width. Without one, half the room keeps three strips in the cache.
    const dim_t capacity = max_strip_bytes / size_of(real_) / (rearranges ? 1 : 2);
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

    const dim_t most_positions = capacity / (strip_runs_ * axes.width);
    strip_positions_ = has_runs && most_positions < axes.positions
                           ? round_down(most_positions, max_lanes)
                           : axes.positions;
    strip_outer_ =
        strip_positions_ == axes.positions ? larger(most_positions / axes.positions, 1) : 1;
}

bool Pipeline::only_rearranges_gradient() const {
    return stages_.size() == 2 && stages_[0].role == Role::diff_dst && !stages_[0].load;
}

void Pipeline::complete(const Binding &binding, Tile &tile, Buffers &buffers) const {
    if (!uses(Role::src)) tile.data.src = nullptr;
    tile.relu = kernel_rectifies_;
    tile.weighs_src = binding.weighs_src->load(std::memory_order_relaxed);
    tile.lane_sums = buffers.lane_sums.data();
}

bool Pipeline::spreads(const Tile &tile) const {
    return view_.family == Family::columns && (tile.positions > 1 || !kernels_->lanes_are_in_order);
}

CoefficientArrays Pipeline::by_lane(const Tile &tile, const CoefficientArrays &by_channel,
                                    bool backward, const CoefficientArrays &room) const {
    if (!spreads(tile)) return by_channel;
    for (const auto array : each_coefficient) {
        if (!backward && (array == &CoefficientArrays::slope ||
                          (array == &CoefficientArrays::weight && !tile.weighs_src)))
            continue;
        kernels_->spread(tile, (by_channel.*array).data, (room.*array).data);
    }
    return room;
}

void Pipeline::recompute(const Binding &binding, const Strip &strip,
                         const CoefficientArrays &forward, void *inputs) const {
    Tile tile = strip.tile();
    tile.data = {tile.data.src, nullptr, inputs, nullptr, nullptr};
    tile.run_stride.result = tile.run_stride.diff_dst;
    tile.outer_stride.result = tile.outer_stride.diff_dst;
    tile.reach = Reach::near;
    const ApplyKernel kernel = has_position_values(reduction_) || tile.weighs_src
                                   ? recomputing_kernels_->fused_forward
                                   : recomputing_kernels_->plain_forward;
    if (!reduction_.is_across) return kernel(tile, forward);
    const CoefficientArrays parameters = binding.parameters.from(strip.channel());
    tile.factors = parameters.gain.data;
    tile.terms = parameters.offset.data;
    kernel(transposed(tile, view_.family), binding.forward.from(strip.position()));
}

void Pipeline::run_fusion(const Stage &stage, const Strip &strip, Array center,
                          const Fusions &fusions) const {
    const Problem &problem = reduction_.problem;
    const Span span = strip.span(stage.role);
    if (span.values == nullptr) return;
    const Window window = strip.window(stage.role);
    switch (stage.kind) {
        case Stage::Kind::add:
            fusions.add(span, window);
            // Writing the sum to its home rounds it.
            if (phase_ != Phase::add) fusions.round_sum(span);
            return;
        case Stage::Kind::blank:
            if (stage.role != Role::src) return fusions.zero_masked(span, window);
            // An element that is at the center adds nothing to the sums.
            strip.spread(center, fusions.blanks());
            return fusions.blank_masked(span, window);
        case Stage::Kind::round_and_scale: return fusions.round_and_scale(span, window);
        case Stage::Kind::add_gradient: return fusions.add_gradient_of_sum(span, window);
        case Stage::Kind::quantize: return fusions.divide_by_scales(span, window);
        default:
            return fusions.write(problem.sum ? problem.sum : problem.data.result, span, window);
    }
}

template <class Kernel>
void Pipeline::run_stages(const Binding &binding, Strip &strip, const CoefficientArrays &forward,
                          Array center, Buffers &buffers, const Kernel &kernel) const {
    for (const Stage &stage : stages_) {
        const bool writes = stage.kind >= Stage::Kind::write;
        if (stage.kind == Stage::Kind::read || writes) strip.move_to_buffer(stage.role);
        if (writes && stage.role == Role::result) strip.keep_result_near();
    }
    if (binding.parks_gradient && only_rearranges_gradient()) strip.park_gradient();
    if (!kernel_rectifies_) strip.drop(Role::workspace);

    const auto with_workspace = [&](Role role, auto *stage) {
        strip.for_each_line_of_bits(role, [&](void *values, dim_t count, uint8_t *workspace) {
            stage(values, count, activation_, workspace);
        });
    };
    const Problem &problem = reduction_.problem;
    for (const Stage &stage : stages_) {
        void *tensor = view_.rearranged[stage.role] ? binding.data[stage.role] : nullptr;
        const Span span = strip.span(stage.role);
        switch (stage.kind) {
            case Stage::Kind::read: strip.read(stage.role, tensor, stage.load); break;
            case Stage::Kind::quantize:
                if (binding.largest)
                    return strip.measure(binding.largest +
                                         (strip.channel() - binding.first_measured));
                [[fallthrough]];
            case Stage::Kind::add:
            case Stage::Kind::blank:
            case Stage::Kind::round_and_scale:
            case Stage::Kind::add_gradient:
            case Stage::Kind::write_sum:
                run_fusion(stage, strip, center,
                           {problem, set_, real_, *binding.args, buffers.chain});
                break;
            case Stage::Kind::gate: with_workspace(stage.role, stage_kernels_.gate); break;
            case Stage::Kind::recompute:
                recompute(binding, strip, forward, buffers.recomputed.data());
                set_.steps_in(real_).pass_back(activation_, span, buffers.recomputed.data(),
                                               strip.upcoming());
                if (!kernel_reads_src()) strip.drop(Role::src);
                break;
            case Stage::Kind::kernel: kernel(strip.tile()); break;
            case Stage::Kind::mark: with_workspace(stage.role, stage_kernels_.mark); break;
            case Stage::Kind::chain:
                Chain(set_, real_, *binding.args, buffers.chain)
                    .run(problem.recipe.steps, kernel_rectifies_ ? 1 : 0, span,
                         strip.window(stage.role), strip.upcoming());
                break;
            case Stage::Kind::activate_and_write:
                strip.finish_and_write(stage.store, [&](Span values, const Upcoming &upcoming) {
                    set_.steps_in(real_).activate(activation_, values, upcoming);
                });
                break;
            case Stage::Kind::write: strip.write(stage.role, tensor, stage.store); break;
        }
    }
}

template <class Kernel>
void Pipeline::run(const Binding &binding, const Tile &tile, dim_t channel, dim_t position,
                   Array center, Buffers &buffers, const Kernel &kernel) const {
    if (stages_.empty()) return kernel(tile, 0);
    const dim_t values_per_run =
        tile.width * (view_.family == Family::columns ? tile.positions : 1);
    CoefficientArrays forward = buffers.forward_column_values.as(real_);
    if (recomputing_kernels_ && !reduction_.is_across)
        forward = by_lane(tile, binding.forward.from(channel), false, forward);
    const auto run_strip = [&](Range outer, Range positions, Range runs) {
        Tile part = tile;
        part.outer = length(outer);
        part.positions = length(positions);
        part.runs = length(runs);
        advance(part, reduction_.layouts,
                tile.outer_stride * outer.begin + tile.run_stride * runs.begin +
                    contiguous(positions.begin * tile.width));
        const dim_t skipped = outer.begin * tile.positions + positions.begin;
        part.factors = after(tile.factors, real_, skipped);
        part.terms = after(tile.terms, real_, skipped);
        Strip strip(reduction_, set_, real_, part, channel + runs.begin * tile.width,
                    position + skipped, buffers);
        const dim_t index = runs.begin * values_per_run;
        run_stages(binding, strip, forward + index,
                   center.data ? center + runs.begin * tile.width : center, buffers,
                   [&](const Tile &staged) { kernel(staged, index); });
    };
    for_each_piece({0, tile.outer}, strip_outer_, [&](Range outer) {
        for_each_piece({0, tile.positions}, strip_positions_, [&](Range positions) {
            for_each_piece({0, tile.runs}, strip_runs_,
                           [&](Range runs) { run_strip(outer, positions, runs); });
        });
    });
}

void Pipeline::add(const Binding &binding, const Tile &tile, dim_t channel, dim_t position,
                   Buffers &buffers) const {
    run(binding, tile, channel, position, {}, buffers,
        [](const Tile & /*part*/, dim_t /*index*/) {});
}

void Pipeline::sum(const Binding &binding, Tile &tile, dim_t channel, dim_t position,
                   const Sums &sums, Buffers &buffers) const {
    complete(binding, tile, buffers);
    const Sums by_column = buffers.column_sums.as(real_);
    Sums own = sums;
    if (spreads(tile)) {
        own.center = by_column.center;
        kernels_->spread(tile, sums.center.data, own.center.data);
    }
    const bool shares_channels = view_.family == Family::columns && tile.positions > 1;
    if (shares_channels) {
        const dim_t columns = round_up(tile.runs * tile.positions * tile.width, max_lanes);
        std::fill_n(own.first = by_column.first, columns, 0.0);
        std::fill_n(own.second = by_column.second, columns, 0.0);
    }
    run(binding, tile, channel, position, sums.center, buffers,
        [&](const Tile &part, dim_t index) { sum_kernel_(part, own + index); });
    if (!shares_channels) return;
    math_.add_columns(tile, own.first, sums.first);
    math_.add_columns(tile, own.second, sums.second);
}

void Pipeline::apply(const Binding &binding, Tile &tile, dim_t channel, dim_t position,
                     const CoefficientArrays &coefficients, Buffers &buffers) const {
    complete(binding, tile, buffers);
    const ApplyKernel kernel = tile.weighs_src ? weighing_kernel_ : apply_kernel_;
    const CoefficientArrays own =
        by_lane(tile, coefficients, reduction_.problem.backward, buffers.column_values.as(real_));
    if (binding.parks_gradient) return kernel(with_parked_gradient(tile), own);
    run(binding, tile, channel, position, {}, buffers,
        [&](const Tile &part, dim_t index) { kernel(part, own + index); });
}

}  // namespace bnorm::impl::cpu
