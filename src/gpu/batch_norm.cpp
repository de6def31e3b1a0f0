#include "gpu/batch_norm.hpp"

#include <algorithm>
#include <mutex>

#include "common/arguments.hpp"
#include "common/error.hpp"
#include "gpu/mapping.hpp"
#include "gpu/reorder.hpp"
#include "gpu/stream.hpp"

namespace bnorm::impl::gpu {
namespace {

enum class Schedule { one_launch, three_launches };

// OpenCL promises a kernel 1024 bytes of arguments.
static_assert(sizeof(Launch) + sizeof(Layouts) + 13 * sizeof(cl_ulong) <= 1024);

// The buffers of one execution, in the order of the kernels' arguments.
struct Buffers {
    Buffers(const BatchNorm &problem, const Arguments &args)
        : src(args[BNORM_ARG_SRC]),
          diff_dst(args[BNORM_ARG_DIFF_DST]),
          result(args[problem.result_argument()]),
          residual(args[problem.residual_argument()]),
          mask(args[BNORM_ARG_WORKSPACE]),
          mean(args[BNORM_ARG_MEAN]),
          variance(args[BNORM_ARG_VARIANCE]),
          scale(args[BNORM_ARG_SCALE]),
          shift(args[BNORM_ARG_SHIFT]),
          diff_scale(args[BNORM_ARG_DIFF_SCALE]),
          diff_shift(args[BNORM_ARG_DIFF_SHIFT]),
          scratch(args[BNORM_ARG_SCRATCHPAD]) {
        // Only a buffer over the host's memory, or a submemory, can fail these.
        constexpr uintptr_t vector_bytes = 16;
        for (const int id : {BNORM_ARG_SRC, BNORM_ARG_DIFF_DST, problem.result_argument(),
                             problem.residual_argument()}) {
            require(!args[id] || args[id]->storage->place().address % vector_bytes == 0,
                    ArgumentName{id},
                    " is a cl_mem over misaligned host memory; it must be aligned to 16 bytes");
        }
        for (const int id : {BNORM_ARG_WORKSPACE, BNORM_ARG_SCRATCHPAD}) {
            require(!args[id] || (args[id]->bytes.begin | args[id]->storage->place().address) %
                                         sizeof(float) ==
                                     0,
                    ArgumentName{id}, " does not start on a multiple of 4 bytes; on a GPU it must");
        }
    }

    void set_starts(Launch &launch) const {
        const auto start = [](const Memory *memory) { return memory ? memory->md.offset : 0; };
        launch.src.start = start(src);
        launch.diff_dst.start = start(diff_dst);
        launch.result.start = start(result);
        launch.mask.start = mask ? 8 * mask->bytes.begin : 0;

        launch.mean = start(mean);
        launch.variance = start(variance);
        launch.scale = start(scale);
        launch.shift = start(shift);
        launch.diff_scale = start(diff_scale);
        launch.diff_shift = start(diff_shift);
        launch.factors = scratch ? scratch->bytes.begin / dim_t{sizeof(float)} : 0;
        launch.partial_sums =
            launch.factors + launch.padded_channels * dim_t{sizeof(Factors) / sizeof(float)};
    }

    template <class... More>
    void launch(Submission &submission, Kernel &kernel, Launch launch, const Grid &grid,
                const More &...more) const {
        launch.tiles = grid.tiles;
        launch.steps_per_part = grid.steps_per_part;
        launch.columns = static_cast<int>(grid.columns);
        launch.rows_are_adjacent = grid.rows_are_adjacent;
        submission.launch(kernel, grid.work_items(), grid.group, launch, buffer_of(src),
                          buffer_of(diff_dst), buffer_of(result), buffer_of(residual),
                          buffer_of(mask), buffer_of(mean), buffer_of(variance), buffer_of(scale),
                          buffer_of(shift), buffer_of(diff_scale), buffer_of(diff_shift),
                          buffer_of(scratch), LocalBytes{grid.group * sizeof(Sums)}, more...);
    }

    const Memory *src;
    const Memory *diff_dst;
    const Memory *result;
    const Memory *residual;
    const Memory *mask;
    const Memory *mean;
    const Memory *variance;
    const Memory *scale;
    const Memory *shift;
    const Memory *diff_scale;
    const Memory *diff_shift;
    const Memory *scratch;
};

class Driver final : public Implementation {
public:
    Driver(const BatchNorm &problem, const Mapping &mapping, Schedule schedule)
        : problem_(problem),
          mapping_(mapping),
          schedule_(schedule),
          max_parts_(grid_for(as_gpu(problem.engine()).limits(), INT64_MAX).parts) {}

    dim_t scratch_bytes() const override {
        if (schedule_ == Schedule::one_launch) return 0;
        return mapping_.launch.padded_channels *
               (max_parts_ * dim_t{sizeof(Sums)} + dim_t{sizeof(Factors)});
    }

    // A kernel's own limit on its work-groups is known only once it is compiled.
    void prepare() const override {
        const std::lock_guard lock(mutex_);
        if (ready_) return;
        GpuEngine &engine = as_gpu(problem_.engine());
        const std::string options =
            concat("-DBACKWARD=", problem_.is_backward() ? 1 : 0,
                   " -DTYPE=", mapping_.layouts ? 0 : static_cast<int>(problem_.src().type));
        Kernel &main = engine.programs().kernel(Source::batch_norm, options, mapping_.kernel);
        Kernel &merge = engine.programs().kernel(Source::batch_norm, options, "merge_parts");
        const bool leaves_padding =
            mapping_.layouts && (problem_.result().is_padded() || problem_.diff_dst().is_padded());

        DeviceLimits limits = engine.limits();
        limits.max_group = std::min({limits.max_group, main.max_group, merge.max_group});
        const Grid grid = grid_for(limits, max_parts_);
        ready_.emplace(Ready{main, merge, leaves_padding ? &reorder_kernel(engine) : nullptr, grid,
                             merging_grid(mapping_.launch.padded_channels, grid.parts, limits)});
    }

    void execute(Stream &stream, const Arguments &args) const override {
        const Buffers buffers(problem_, args);
        Launch launch = mapping_.launch;
        buffers.set_starts(launch);
        Submission submission(stream, buffers.scratch);
        const auto run = [&](int phase) {
            launch.phase = phase;
            if (mapping_.layouts) {
                return buffers.launch(submission, ready_->main, launch, ready_->grid,
                                      *mapping_.layouts);
            }
            buffers.launch(submission, ready_->main, launch, ready_->grid);
        };

        if (schedule_ == Schedule::one_launch) {
            run(mapping_.work.reduces ? phase_whole : phase_given);
        } else {
            run(phase_partial);
            Launch merging = launch;
            merging.units = launch.padded_channels;
            merging.steps = ready_->grid.parts;
            buffers.launch(submission, ready_->merge, merging, ready_->merging_grid);
            run(phase_apply);
        }
        if (ready_->padding) {
            zero_padding(submission, *ready_->padding, *buffers.result);
            if (problem_.is_backward() && buffers.residual) {
                zero_padding(submission, *ready_->padding, *buffers.residual);
            }
        }
        submission.submit();
    }

private:
    struct Ready {
        Kernel &main;
        Kernel &merge;
        Kernel *padding;  // The strided kernel visits real elements only.
        Grid grid;
        Grid merging_grid;
    };

    Grid grid_for(const DeviceLimits &limits, dim_t max_parts) const {
        const bool owns = schedule_ == Schedule::one_launch && mapping_.work.reduces;
        return owns ? owning_grid(mapping_.work, limits)
                    : sharing_grid(mapping_.work, limits, max_parts);
    }

    const BatchNorm &problem_;
    Mapping mapping_;
    Schedule schedule_;
    dim_t max_parts_;
    mutable std::mutex mutex_;
    mutable std::optional<Ready> ready_;
};

// With no elements, the only results are gradients that are sums of nothing.
class EmptyBatchNorm final : public Implementation {
public:
    void execute(Stream &stream, const Arguments &args) const override {
        Submission submission(stream, nullptr);
        const float zero = 0;
        for (const Memory *gradient : {args[BNORM_ARG_DIFF_SCALE], args[BNORM_ARG_DIFF_SHIFT]}) {
            if (gradient == nullptr) continue;
            submission.enqueue(cl().EnqueueFillBuffer, "clEnqueueFillBuffer", buffer_of(gradient),
                               &zero, sizeof zero, gradient->bytes.begin, length(gradient->bytes));
        }
        submission.submit();
    }
};

Schedule best_schedule(const BatchNorm &problem, const Workload &work) {
    const bool one = !work.reduces || suits_one_launch(work, as_gpu(problem.engine()).limits());
    return one ? Schedule::one_launch : Schedule::three_launches;
}

template <Schedule schedule>
Verdict dense(const BatchNorm &problem) {
    if (problem.is_empty()) return decline("the tensor has no elements");
    const std::optional<Mapping> mapping = dense_mapping(problem);
    if (!mapping) {
        return decline(
            "the types or layouts differ, or do not merge into [outer][channels][inner]");
    }
    if (schedule == Schedule::one_launch && best_schedule(problem, mapping->work) != schedule) {
        return decline("there are too few channels to fill the device");
    }
    if (schedule == Schedule::three_launches && !mapping->work.reduces) {
        return decline("there is nothing to sum");
    }
    return accept<Driver>(problem, *mapping, schedule);
}

Verdict strided(const BatchNorm &problem) {
    if (problem.is_empty()) return accept<EmptyBatchNorm>();
    const Mapping mapping = strided_mapping(problem);
    return accept<Driver>(problem, mapping, best_schedule(problem, mapping.work));
}

}  // namespace

const Engine::ImplList<BatchNorm> &batch_norm_impl_list() {
    static const Engine::ImplList<BatchNorm> list = {
        {"ocl:one_launch", dense<Schedule::one_launch>},
        {"ocl:three_launches", dense<Schedule::three_launches>},
        {"ocl:strided", strided},
    };
    return list;
}

}  // namespace bnorm::impl::gpu
