#include "gpu/norm/channel_driver.hpp"

#include <algorithm>
#include <vector>

#include "gpu/copy/reorder.hpp"
#include "gpu/norm/binding.hpp"
#include "gpu/norm/lost_variances.hpp"

namespace bnorm::impl::gpu {
namespace {

enum class Schedule { one_launch, three_launches };

// A launch, and the executions that need it.
struct PlannedLaunch {
    enum class Role { sums, merges, applies, owns };

    Role role;
    Defines program;
    const char *kernel;
    Grid grid;
    Command command;
};

// The launches of one reduction.
class Launches {
public:
    using Role = PlannedLaunch::Role;

    Launches(const Reduction &reduction, const Mappings &mappings)
        : reduction_(reduction),
          mappings_(mappings),
          device_(as_gpu(*reduction.problem.engine).limits()),
          fusion_(reduction) {}

    // Whether a work-group can sum a channel and apply it too.
    bool can_own() const {
        const Variant &variant = mappings_.sum.variant;
        return variant.view != view_flat && !groups() &&
               (!has_result() || (mappings_.apply && mappings_.apply->variant == variant));
    }

    Schedule best_schedule() const {
        if (fusion_.quantization) return Schedule::one_launch;
        if (!reduction_.may_sum())
            return reads_summary() ? Schedule::three_launches : Schedule::one_launch;
        const Mapping &sum = mappings_.sum;
        const bool owns = can_own() && suits_one_launch(sum.work, device_, sum.variant.group) &&
                          sum.reaches(owning_grid(sum.work, device_, sum.variant.group));
        return owns ? Schedule::one_launch : Schedule::three_launches;
    }

    // Returns false if a work-group's offsets would not fit 32 bits.
    bool plan(Schedule schedule) {
        const Mapping &sum = mappings_.sum;
        if (schedule == Schedule::three_launches) {
            plan_sums();
        } else if (reduction_.may_sum()) {
            add(Role::owns, sum, "own_channels", owning_grid(sum.work, device_, sum.variant.group));
        }
        if (has_result()) plan_apply();
        return reaches_;
    }

    dim_t scratch_bytes() const { return scratch_.bytes; }
    const Chain &chain() const { return fusion_.chain; }

    std::vector<Defines> programs() const {
        std::vector<Defines> all;
        if (leaves_padding()) all.push_back(reorder_program(false));
        for (const PlannedLaunch &launch : launches_) all.push_back(launch.program);
        return all;
    }

    // A kernel's own limit on its work-groups is known only once it is compiled.
    void find_kernels(Programs &programs) {
        for (PlannedLaunch &launch : launches_) {
            launch.command.kernel = &programs.kernel(launch.program, launch.kernel);
            launch.command.set_grid(launch.grid.narrowed(launch.command.kernel->max_group));
        }
        if (leaves_padding()) padding_ = &programs.kernel(reorder_program(false), "reorder");
        fusion_.chain.upload(programs.engine);
        if (applies_by_element() || reduction_.channel_placement)
            layouts_ = upload_layouts(reduction_);
    }

    int count(const Arguments &args) const {
        int commands = 0;
        for_each_command(
            args, [&](const Command & /*command*/) { ++commands; },
            [&](const Operand & /*padded*/) { ++commands; });
        return commands;
    }

    void enqueue(Submission &submission, const Arguments &args) const {
        const Binding binding(reduction_.problem, args, args[BNORM_ARG_SCRATCHPAD], layouts_.get(),
                              fusion_);
        for_each_command(
            args, [&](const Command &command) { binding.enqueue(submission, command); },
            [&](const Operand &padded) {
                zero_padding(submission, *padding_, reduction_.problem.layout_in(padded, args),
                             *padded.in(args));
            });
    }

private:
    bool has_result() const {
        return reduction_.layouts.result != nullptr && reduction_.positions.count() > 0;
    }
    const Groups &groups() const { return reduction_.problem.space.groups; }
    bool reads_summary() const { return reduction_.problem.phase == bnorm_phase_apply; }
    bool applies_by_element() const {
        return !mappings_.apply || mappings_.apply->variant.view == view_strided;
    }

    // A program has the kernels of both schedules, because the batch size chooses between them.
    Defines program_for(const Mapping &mapping) const {
        const Variant &variant = mapping.variant;
        const bool is_general = !is_specialized(reduction_.problem, variant.view);
        const bool sums = is_general ? variant.channels < 8
                                     : variant == mappings_.sum.variant &&
                                           (reduction_.may_sum() || reads_summary());
        const bool applies =
            !reduction_.is_across && (is_general || (has_result() && mappings_.apply &&
                                                     variant == mappings_.apply->variant));
        const bool owns =
            sums && (is_general ? variant.view != view_flat : can_own() && !reads_summary());
        const bool merges_groups =
            sums && (is_general ? variant.view != view_flat &&
                                      !reduction_.problem.parameters_follow_positions()
                                : static_cast<bool>(groups()));
        const bool by_bytes = variant.view == view_strided && !reduction_.problem.backward;
        return defines_for(reduction_, variant) + define("SUMS", int{sums}) +
               define("APPLIES", int{applies}) + define("OWNS", int{owns}) +
               define("BY_BYTES", int{by_bytes}) + define("MERGES_GROUPS", int{merges_groups});
    }

    void add(Role role, const Mapping &mapping, const char *kernel, const Grid &grid) {
        reaches_ = reaches_ && (role == Role::merges || mapping.reaches(grid));
        launches_.push_back(
            {role, program_for(mapping), kernel, grid, Command(reduction_, mapping, scratch_)});
    }

    // With a summary to read there are no parts, and the merge only finishes the channels.
    void plan_sums() {
        const Mapping &sum = mappings_.sum;
        const Grid grid = sharing_grid(sum.work, device_, sum.variant.group, true);
        const dim_t parts = reduction_.may_sum() ? grid.parts() : 0;
        const dim_t finished =
            groups() ? reduction_.channels.count() / groups().size : mappings_.padded_channels;
        scratch_ = Scratch(reduction_.problem, finished, parts, sum.columns());
        if (parts > 0) add(Role::sums, sum, "sum_parts", grid);
        if (groups()) return plan_group_merges(finished, parts);
        const bool is_flat = sum.variant.view == view_flat;
        add(Role::merges, sum, "merge_sums",
            merging_grid(mappings_.padded_channels,
                         parts * (is_flat ? sum.flat.columns_per_channel.value : 1),
                         is_flat && sum.flat.run_length.value > 1, sum.variant.group,
                         sum.work.samples));
    }

    void plan_group_merges(dim_t count, dim_t parts) {
        const Problem &problem = reduction_.problem;
        const Mapping &sum = mappings_.sum;
        const dim_t channels = groups().sample_channels;
        const auto merge = [&](const char *kernel, dim_t units, dim_t stops, bool are_adjacent,
                               dim_t samples = 1) {
            add(Role::merges, sum, kernel,
                merging_grid(units, stops, are_adjacent, sum.variant.group, samples));
        };
        if (!problem.recipe.statistics_are_given)
            merge("merge_groups", count, groups().size * parts, groups().size > 1,
                  sum.work.samples);
        if (problem.running_mean) merge("merge_samples", channels / groups().size, 1, false);
        if (problem.diff_scale || problem.diff_shift)
            merge("merge_samples", channels, reduction_.channels.count() / channels * parts, false);
    }

    void plan_apply() {
        if (mappings_.apply) {
            const Mapping &apply = *mappings_.apply;
            return add(Role::applies, apply, "apply",
                       sharing_grid(apply.work, device_, apply.variant.group, false));
        }
        const Mapping strided = strided_mappings(reduction_).sum;
        const dim_t bytes = divide_up(reduction_.layouts.workspace->extent(), 8);
        add(Role::applies, strided, "apply_by_bytes",
            merging_grid(bytes, 1, false, strided.variant.group));
    }

    // The kernels that go by elements visit real ones only.
    bool leaves_padding() const {
        const Operand &stored = fusion_.rest.stored;
        if (stored && stored.layout->is_padded() && has_result()) return true;
        if (!has_result() || !applies_by_element())
            return has_result() && reduction_.problem.fills_padding();
        const MemoryDesc *extra = reduction_.layouts.extra;
        return reduction_.layouts.result->is_padded() || (extra && extra->is_padded());
    }

    template <class Launch, class Zero>
    void for_each_command(const Arguments &args, const Launch &launch, const Zero &zero) const {
        const Problem &problem = reduction_.problem;
        const Work work = reduction_.part_of(problem.work_for(args));
        const bool owns = work.reduces && launches_.front().role == Role::owns;
        for (const PlannedLaunch &planned : launches_) {
            const bool is_needed = planned.role == Role::applies ? work.applies && !owns
                                                                 : work.reduces || reads_summary();
            if (is_needed) launch(planned.command);
        }
        if (padding_ == nullptr) return;
        for (const Operand &output : {problem.data.result, problem.recipe.operand_of(step_store)}) {
            if (output.in(args) && output.layout->is_padded()) zero(output);
        }
    }

    Reduction reduction_;
    Mappings mappings_;
    DeviceLimits device_;
    Fusion fusion_;
    Scratch scratch_;
    std::vector<PlannedLaunch> launches_;
    bool reaches_ = true;
    Kernel *padding_ = nullptr;
    OwnedBuffer layouts_;
};

// With the first of these mappings whose offsets fit.
Launches plan_any(const Reduction &reduction, const std::optional<Mappings> &dense,
                  std::optional<Schedule> schedule = std::nullopt) {
    if (dense) {
        Launches launches(reduction, *dense);
        if (launches.plan(schedule.value_or(launches.best_schedule()))) return launches;
    }
    Launches strided(reduction, strided_mappings(reduction));
    strided.plan(schedule.value_or(strided.best_schedule()));
    return strided;
}

class ChannelDriver final : public Compiled {
public:
    // The parameters' gradients come first, because the result may overwrite what they read.
    ChannelDriver(const Problem &problem, Launches along_positions, bool may_be_dense,
                  std::optional<Schedule> schedule_across = std::nullopt)
        : Compiled(*problem.engine), problem_(problem), lost_(LostVariances::of(problem)) {
        if (lost_) plan_for(lost_->program());
        if (problem.most_work().sums_parameters) {
            const Reduction across = Reduction::across_channels(problem);
            reductions_.push_back(plan_any(
                across, may_be_dense ? dense_mappings(across) : std::nullopt, schedule_across));
        }
        reductions_.push_back(std::move(along_positions));
        for (const Launches &launches : reductions_) {
            for (const Defines &program : launches.programs()) plan_for(program);
        }
    }

    dim_t scratch_bytes() const override {
        return inverse_sd_bytes(problem_) +
               larger(reductions_.front().scratch_bytes(), reductions_.back().scratch_bytes());
    }

    void execute(Stream &stream, const Arguments &args) const override {
        check_alignment(problem_, reductions_.back().chain(), args);
        int commands = lost_ ? 1 : 0;
        args.for_each_slice([&](const Arguments &slice) {
            for (const Launches &launches : reductions_) commands += launches.count(slice);
        });
        Submission submission(stream, args[BNORM_ARG_SCRATCHPAD], commands);
        if (lost_) lost_->enqueue(submission, args);
        args.for_each_slice([&](const Arguments &slice) {
            for (const Launches &launches : reductions_) launches.enqueue(submission, slice);
        });
        submission.submit();
    }

private:
    void find_kernels(Programs &programs) override {
        if (lost_) lost_->find_kernels(programs);
        for (Launches &launches : reductions_) launches.find_kernels(programs);
    }

    const Problem &problem_;
    std::optional<LostVariances> lost_;
    std::vector<Launches> reductions_;
};

Verdict dense(const Problem &problem, Schedule schedule) {
    const Reduction reduction = Reduction::along_positions(problem);
    const std::optional<Mappings> mappings = dense_mappings(reduction);
    if (!mappings)
        return decline("the layouts differ, or do not merge into [outer][channels][inner]");
    Launches launches(reduction, *mappings);
    if (schedule != launches.best_schedule()) {
        if (schedule == Schedule::one_launch) return decline("work-groups have to share channels");
        if (!reduction.may_sum()) return decline("there is nothing to sum");
        if (problem.recipe.find(step_quantize))
            return decline("a channel's scale needs one work-group");
    }
    if (!launches.plan(schedule)) return decline("a work-group's offsets would not fit 32 bits");
    return accept<ChannelDriver>(problem, std::move(launches), true);
}

}  // namespace

Verdict in_one_launch(const Problem &problem) { return dense(problem, Schedule::one_launch); }

Verdict in_three_launches(const Problem &problem) {
    return dense(problem, Schedule::three_launches);
}

Verdict element_by_element(const Problem &problem) {
    return accept<ChannelDriver>(
        problem, plan_any(Reduction::along_positions(problem), std::nullopt), false);
}

std::unique_ptr<Compiled> without_scratchpad(const Problem &problem) {
    const Reduction reduction = Reduction::along_positions(problem);
    return std::make_unique<ChannelDriver>(
        problem, plan_any(reduction, dense_mappings(reduction), Schedule::one_launch), true,
        Schedule::one_launch);
}

}  // namespace bnorm::impl::gpu
