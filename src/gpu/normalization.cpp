#include "gpu/normalization.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "gpu/binding.hpp"
#include "gpu/mapping.hpp"
#include "gpu/reorder.hpp"

namespace bnorm::impl::gpu {
namespace {

enum class Schedule { one_launch, three_launches };

DeviceLimits limits_for(const Problem &problem) {
    DeviceLimits limits = as_gpu(*problem.engine).limits();
    if (problem.wide) limits.local_bytes /= 2;
    return limits;
}

Schedule best_schedule(const Problem &problem, const Workload &work) {
    const bool one = !work.reduces || suits_one_launch(work, limits_for(problem));
    return one ? Schedule::one_launch : Schedule::three_launches;
}

// The launches of one problem.
class Pass {
public:
    Pass(const Problem &problem, const Mapping &mapping, Schedule schedule)
        : problem_(problem),
          mapping_(mapping),
          schedule_(schedule),
          max_parts_(grid_for(limits_for(problem), INT64_MAX).parts) {}

    dim_t scratch_bytes() const {
        if (schedule_ == Schedule::one_launch) return 0;
        return mapping_.launch.padded_channels *
               (max_parts_ * bytes_in<Sums>(problem_) + bytes_in<Factors>(problem_));
    }

    // A kernel's own limit on its work-groups is known only once it is compiled.
    void prepare() {
        if (main_ != nullptr) return;
        GpuEngine &engine = as_gpu(*problem_.engine);
        const std::string defines = defines_for(problem_, mapping_);
        Kernel &main =
            engine.programs().kernel(Source::normalize, problem_.wide, defines, mapping_.kernel);
        merge_ =
            &engine.programs().kernel(Source::normalize, problem_.wide, defines, "merge_parts");
        if (leaves_padding()) padding_ = &reorder_kernel(engine, false);
        if (mapping_.strided || problem_.by_channel) {
            Layouts layouts = layouts_of(problem_);
            layouts_ = create<OwnedBuffer>(cl().CreateBuffer, "clCreateBuffer", engine.context(),
                                           CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof layouts,
                                           &layouts);
        }

        DeviceLimits limits = limits_for(problem_);
        limits.max_group = std::min({limits.max_group, main.max_group, merge_->max_group});
        grid_ = grid_for(limits, max_parts_);
        merging_grid_ = merging_grid(mapping_.launch.padded_channels, grid_.parts, limits);
        main_ = &main;
    }

    void enqueue(Submission &submission, const Arguments &args) const {
        const Work work = problem_.work_for(args);
        Binding binding(problem_, mapping_.launch, args, layouts_.get());
        const auto run = [&](int phase) {
            binding.launch().phase = phase;
            binding.launch().applies = work.applies && phase != phase_partial;
            binding.enqueue(submission, *main_, binding.launch(), grid_);
        };
        if (!work.reduces) {
            if (work.applies || problem_.phase == bnorm_phase_apply) run(phase_given);
        } else if (schedule_ == Schedule::one_launch) {
            run(phase_whole);
        } else {
            run(phase_partial);
            Launch merging = binding.launch();
            merging.units = merging.padded_channels;
            merging.steps = grid_.parts;
            binding.enqueue(submission, *merge_, merging, merging_grid_);
            if (work.applies) run(phase_apply);
        }
        if (padding_ == nullptr) return;
        zero_padding(submission, *padding_, problem_.result_in(args));
        if (problem_.backward) zero_padding(submission, *padding_, problem_.residual_in(args));
    }

private:
    Grid grid_for(const DeviceLimits &limits, dim_t max_parts) const {
        const bool owns = schedule_ == Schedule::one_launch && mapping_.work.reduces;
        return owns ? owning_grid(mapping_.work, limits)
                    : sharing_grid(mapping_.work, limits, max_parts);
    }

    // The strided kernel visits real elements only.
    bool leaves_padding() const {
        const auto is_padded = [](const MemoryDesc *md) { return md && md->is_padded(); };
        if (!mapping_.strided) return problem_.fills_padding();
        return problem_.data.result &&
               (is_padded(problem_.data.result) || is_padded(problem_.data.diff_dst));
    }

    const Problem &problem_;
    Mapping mapping_;
    Schedule schedule_;
    dim_t max_parts_;
    Kernel *main_ = nullptr;
    Kernel *merge_ = nullptr;
    Kernel *padding_ = nullptr;
    OwnedBuffer layouts_;
    Grid grid_{};
    Grid merging_grid_{};
};

class Driver final : public Implementation {
public:
    Driver(const Problem &problem, const Mapping &mapping, Schedule schedule) : problem_(problem) {
        if (const Problem *pass = problem.parameter_pass) {
            const std::optional<Mapping> dense =
                mapping.strided ? std::nullopt : dense_mapping(*pass);
            const Mapping chosen = dense ? *dense : strided_mapping(*pass);
            passes_.emplace_back(*pass, chosen, best_schedule(*pass, chosen.work));
        }
        passes_.emplace_back(problem, mapping, schedule);
    }

    dim_t scratch_bytes() const override {
        return larger(passes_.front().scratch_bytes(), passes_.back().scratch_bytes());
    }

    void prepare() const override {
        const std::lock_guard lock(mutex_);
        for (Pass &pass : passes_) pass.prepare();
    }

    void execute(Stream &stream, const Arguments &args) const override {
        check_alignment(problem_, args);
        Submission submission(stream, args[BNORM_ARG_SCRATCHPAD]);
        for (const Pass &pass : passes_) pass.enqueue(submission, args);
        submission.submit();
    }

private:
    const Problem &problem_;
    mutable std::mutex mutex_;
    mutable std::vector<Pass> passes_;
};

class EmptyNormalization final : public Implementation {
public:
    explicit EmptyNormalization(const Problem &problem) : problem_(problem) {}

    void prepare() const override { kernel_ = &reorder_kernel(as_gpu(*problem_.engine), false); }

    void execute(Stream &stream, const Arguments &args) const override {
        Submission submission(stream, nullptr);
        for (const Memory *output : problem_.sums_of_nothing(args))
            zero_elements(submission, *kernel_, output);
        submission.submit();
    }

private:
    const Problem &problem_;
    mutable std::atomic<Kernel *> kernel_{nullptr};
};

bool lacks_f64(const Problem &problem) {
    return problem.wide && !as_gpu(*problem.engine).has_f64();
}

template <Schedule schedule>
Verdict dense(const Problem &problem) {
    if (lacks_f64(problem)) return decline(no_f64);
    if (problem.is_empty()) return decline("the tensor has no elements");
    const std::optional<Mapping> mapping = dense_mapping(problem);
    if (!mapping)
        return decline("the layouts differ, or do not merge into [outer][channels][inner]");
    if (schedule == Schedule::one_launch && best_schedule(problem, mapping->work) != schedule) {
        return decline("there are too few channels to fill the device");
    }
    if (schedule == Schedule::three_launches && !mapping->work.reduces) {
        return decline("there is nothing to sum");
    }
    return accept<Driver>(problem, *mapping, schedule);
}

// An empty shard still has the whole batch's statistics to write.
Verdict strided(const Problem &problem) {
    if (lacks_f64(problem)) return decline(no_f64);
    if (problem.channels.count() == 0 ||
        (problem.is_empty() && problem.phase != bnorm_phase_apply)) {
        return accept<EmptyNormalization>(problem);
    }
    const Mapping mapping = strided_mapping(problem);
    return accept<Driver>(problem, mapping, best_schedule(problem, mapping.work));
}

}  // namespace

ImplList<Problem> normalizations() {
    return {{"ocl:one_launch", dense<Schedule::one_launch>},
            {"ocl:three_launches", dense<Schedule::three_launches>},
            {"ocl:strided", strided}};
}

}  // namespace bnorm::impl::gpu
