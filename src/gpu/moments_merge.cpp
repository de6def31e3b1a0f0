#include "gpu/moments_merge.hpp"

#include <atomic>

#include "common/arguments.hpp"
#include "common/moments_merge.hpp"
#include "gpu/stream.hpp"

namespace bnorm::impl::gpu {
namespace {

class Merge final : public Implementation {
public:
    Merge(const MomentsMerge &request, bool wide) : request_(request), wide_(wide) {}

    void prepare() const override {
        kernel_ = &as_gpu(request_.engine())
                       .programs()
                       .kernel(Source::moments_merge, wide_, "-DBACKWARD=0", "merge_shards");
    }

    void execute(Stream &stream, const Arguments &args) const override {
        const Memory *parts = args[BNORM_ARG_SHARD_MOMENTS];
        const Memory *whole = args[BNORM_ARG_MOMENTS];
        Kernel &kernel = *kernel_;
        const dim_t group = smaller(kernel.max_group, 64);
        Submission submission(stream, nullptr);
        if (request_.channels() > 0) {
            submission.launch(kernel, round_up(request_.channels(), group), group,
                              request_.shards(), request_.channels(), buffer_of(parts),
                              parts->md.offset, buffer_of(whole), whole->md.offset);
        }
        submission.submit();
    }

private:
    const MomentsMerge &request_;
    bool wide_;
    mutable std::atomic<Kernel *> kernel_{nullptr};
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
