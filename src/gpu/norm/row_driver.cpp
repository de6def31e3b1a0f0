#include "gpu/norm/row_driver.hpp"

#include <algorithm>

#include "gpu/norm/binding.hpp"
#include "gpu/norm/channel_driver.hpp"
#include "gpu/norm/lost_variances.hpp"

namespace bnorm::impl::gpu {
namespace {

// Each work-item has a cell for each lane, and a place in the exchange.
dim_t group_for(const Problem &problem) {
    constexpr dim_t cell_fields = moment_fields + 1;
    return largest_group(as_gpu(*problem.engine).limits(),
                         (4 * cell_fields + 5) * real_bytes(problem));
}

bool has_whole_packs(const Reduction &reduction, const MergedAxes &axes) {
    const auto keeps_alignment = [&](const MergedAxis &axis) {
        return is_aligned(reduction.layouts, {axis.stride}, 4);
    };
    return axes.positions % 4 == 0 && keeps_alignment(axes.runs) &&
           std::all_of(axes.further.begin(), axes.further.begin() + axes.further_rank,
                       keeps_alignment);
}

std::optional<Mapping> map_rows(const Reduction &reduction, const MergedAxes &axes) {
    const Problem &problem = reduction.problem;
    const dim_t lanes = has_whole_packs(reduction, axes) ? 4 : 1;
    const dim_t packs = axes.positions / lanes;
    const Options usual = options_for(reduction);
    const bool is_heavy = problem.backward || usual.quantizes != 0 || usual.lists != 0;
    const std::optional<RowShape> shape = shape_of_row(packs, lanes, is_heavy, group_for(problem));
    if (!shape) return std::nullopt;
    Mapping mapping{};
    // Rows of all lengths share a few general programs.
    const dim_t loads =
        is_specialized(problem, view_tile) ? shape->loads : round_up(shape->loads, 8);
    mapping.variant = {view_tile, lanes, 1, loads, group_for(problem), usual};
    Options &options = mapping.variant.options;
    options.strides_agree = axes.runs.stride == contiguous(axes.runs.stride.src);
    options.row_items = static_cast<int>(shape->items);
    options.rows_are_full = packs == shape->items * loads;
    options.rows_are_scattered = axes.further_rank > 0;
    mapping.run_stride = axes.runs.stride;
    mapping.units_per_run = 1;
    return mapping;
}

class RowDriver final : public Compiled {
public:
    RowDriver(const Reduction &reduction, const MergedAxes &axes, const Mapping &mapping,
              const Grid &grid)
        : Compiled(*reduction.problem.engine),
          problem_(reduction.problem),
          reduction_(reduction),
          axes_(axes),
          mapping_(mapping),
          grid_(grid),
          scratch_(problem_.most_work().sums_parameters
                       ? Scratch(problem_, 0, grid.groups(), axes.positions)
                       : Scratch()),
          rows_(reduction, mapping, scratch_),
          merge_(rows_),
          fusion_(reduction),
          lost_(LostVariances::of(problem_)) {
        if (lost_) plan_for(lost_->program());
        plan_for(program());
    }

    dim_t scratch_bytes() const override { return inverse_sd_bytes(problem_) + scratch_.bytes; }

    void execute(Stream &stream, const Arguments &args) const override {
        if (stand_in_) return stand_in_->execute(stream, args);
        check_alignment(problem_, fusion_.chain, args);
        const bool sums = problem_.work_for(args).sums_parameters;
        const Argument *scratchpad = sums || lost_ ? args[BNORM_ARG_SCRATCHPAD] : nullptr;
        int commands = lost_ ? 1 : 0;
        args.for_each_slice([&](const Arguments & /*slice*/) { commands += sums ? 2 : 1; });
        Submission submission(stream, scratchpad, commands);
        if (lost_) lost_->enqueue(submission, args);
        args.for_each_slice([&](const Arguments &slice) {
            const Binding binding(problem_, slice, scratchpad, layouts_.get(), fusion_);
            binding.enqueue(submission, rows_);
            if (sums) binding.enqueue(submission, merge_);
        });
        submission.submit();
    }

private:
    Defines program() const {
        return defines_for(reduction_, mapping_.variant) + define("ROWS", 1);
    }
    dim_t items() const { return mapping_.variant.options.row_items; }

    // A kernel's own limit on its work-groups is known only once it is compiled.
    void find_kernels(Programs &programs) override {
        Kernel *kernel = &programs.kernel(program(), "own_rows");
        if (kernel->max_group < items()) {
            stand_in_ = without_scratchpad(problem_);
            return stand_in_->find_kernels(programs);
        }
        if (lost_) lost_->find_kernels(programs);
        Grid grid = grid_;
        grid.rows = smaller(grid.rows, floor_power_of_two(kernel->max_group / items()));
        // The forward kernel takes its rows all at once.
        if (!problem_.backward) grid.columns = grid.rows;
        rows_.kernel = kernel;
        rows_.set_grid(grid);
        rows_.group = grid.rows * items();

        if (scratch_.bytes > 0) {
            merge_.kernel = &programs.kernel(program(), "merge_sums");
            merge_.set_grid(
                merging_grid(axes_.positions, grid.groups(), false, mapping_.variant.group)
                    .narrowed(merge_.kernel->max_group));
        }
        fusion_.chain.upload(programs.engine);
        if (axes_.further_rank > 0 || reduction_.channel_placement)
            layouts_ = upload_layouts(reduction_);
    }

    const Problem &problem_;
    Reduction reduction_;
    MergedAxes axes_;
    Mapping mapping_;
    Grid grid_;
    Scratch scratch_;
    Command rows_;
    Command merge_;
    Fusion fusion_;
    std::optional<LostVariances> lost_;
    OwnedBuffer layouts_;
    std::unique_ptr<Compiled> stand_in_;  // If a row needs more work-items than the kernel allows.
};

}  // namespace

Verdict in_rows(const Problem &problem) {
    if (!problem.parameters_follow_positions())
        return decline("scale and shift do not follow the positions");
    const Operand stored = problem.recipe.operand_of(step_store);
    if (stored && stored.layout->is_padded()) return decline("an output has padding");
    const Reduction reduction = Reduction::along_positions(problem);
    const std::optional<MergedAxes> axes = merge_axes(reduction.layouts, reduction.kept, any_width);
    if (!axes || axes->positions != reduction.positions.count() || axes->width > 1 ||
        reduction.position_placement)
        return decline("the rows are not contiguous");
    const std::optional<Mapping> mapping = map_rows(reduction, *axes);
    if (!mapping) return decline("a row does not fit the registers of a work-group");
    const Grid grid = grid_of_rows(reduction.channels.count(), mapping->variant.options.row_items,
                                   as_gpu(*problem.engine).limits(), mapping->variant.group,
                                   problem.most_work().sums_parameters);
    if (grid.columns * widest(axes->runs.stride) > INT32_MAX / 2)
        return decline("a work-group's offsets would not fit 32 bits");
    return accept<RowDriver>(reduction, *axes, *mapping, grid);
}

}  // namespace bnorm::impl::gpu
