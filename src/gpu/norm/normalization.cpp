#include "gpu/norm/normalization.hpp"

#include <algorithm>

#include "gpu/copy/reorder.hpp"
#include "gpu/norm/channel_driver.hpp"
#include "gpu/norm/row_driver.hpp"

namespace bnorm::impl::gpu {
namespace {

class EmptyNormalization final : public Compiled {
public:
    explicit EmptyNormalization(const Problem &problem)
        : Compiled(*problem.engine),
          problem_(problem),
          program_(plan_for(reorder_program(false))) {}

    void execute(Stream &stream, const Arguments &args) const override {
        const auto outputs = problem_.sums_of_nothing(args);
        const auto absent = std::count(outputs.begin(), outputs.end(), nullptr);
        Submission submission(stream, nullptr, static_cast<int>(outputs.size() - absent));
        for (const Argument *output : outputs) {
            if (output) zero_elements(submission, *kernel_, *output);
        }
        submission.submit();
    }

private:
    void find_kernels(Programs &programs) override {
        kernel_ = &programs.kernel(program_, "reorder");
    }

    const Problem &problem_;
    const Defines &program_;
    Kernel *kernel_ = nullptr;
};

bool lacks_f64(const Problem &problem) {
    return problem.wide && !as_gpu(*problem.engine).has_f64();
}

template <Verdict (*consider)(const Problem &)>
Verdict with_elements(const Problem &problem) {
    if (lacks_f64(problem)) return decline(no_f64);
    return problem.space.is_empty() ? decline("the tensor has no elements") : consider(problem);
}

// An empty shard still has the whole batch's statistics to write.
Verdict anything(const Problem &problem) {
    if (lacks_f64(problem)) return decline(no_f64);
    if (problem.space.channels.count() == 0 ||
        (problem.space.is_empty() && problem.phase != bnorm_phase_apply)) {
        return accept<EmptyNormalization>(problem);
    }
    return element_by_element(problem);
}

}  // namespace

ImplList<Problem> normalizations() {
    return {{"ocl:rows", with_elements<in_rows>},
            {"ocl:one_launch", with_elements<in_one_launch>},
            {"ocl:three_launches", with_elements<in_three_launches>},
            {"ocl:strided", anything}};
}

}  // namespace bnorm::impl::gpu
