#include "gpu/norm/moments_merge.hpp"

#include "common/ops/moments_merge.hpp"
#include "common/runtime/arguments.hpp"
#include "gpu/runtime/compiled.hpp"
#include "gpu/runtime/stream.hpp"

namespace bnorm::impl::gpu {
namespace {

class Merge final : public Compiled {
public:
    Merge(const MomentsMerge &request, bool wide)
        : Compiled(request.engine()),
          request_(request),
          program_(plan_for(define("MOMENTS_MERGE", 1) + define("WIDE", wide ? 1 : 0) +
                            define("BACKWARD", 0))) {}

    void execute(Stream &stream, const Arguments &args) const override {
        const Argument *parts = args[BNORM_ARG_SHARD_MOMENTS];
        const Argument *whole = args[BNORM_ARG_MOMENTS];
        Kernel &kernel = *kernel_;
        const dim_t group = smaller(kernel.max_group, 64);
        Submission submission(stream, nullptr, request_.channels() > 0 ? 1 : 0);
        if (request_.channels() > 0) {
            submission.launch(kernel, divide_up(request_.channels(), group), group,
                              request_.shards(), request_.channels(), buffer_of(parts),
                              parts->md->offset, buffer_of(whole), whole->md->offset);
        }
        submission.submit();
    }

private:
    void find_kernels(Programs &programs) override {
        kernel_ = &programs.kernel(program_, "merge_shards");
    }

    const MomentsMerge &request_;
    const Defines &program_;
    Kernel *kernel_ = nullptr;
};

template <bool wide>
Verdict merge(const MomentsMerge &request) {
    return wide && !as_gpu(request.engine()).has_f64() ? decline(no_f64)
                                                       : accept<Merge>(request, wide);
}

}  // namespace

ImplList<MomentsMerge> moments_merges() {
    return {{"ocl:f64", merge<true>}, {"ocl:two_floats", merge<false>}};
}

}  // namespace bnorm::impl::gpu
