#include "common/ops/moments_merge.hpp"

#include "common/base/error.hpp"
#include "common/norm/problem.hpp"

namespace bnorm::impl {

MemoryDesc describe_summary(dim_t channels) {
    const dim_t dims[] = {summary_rows, channels};
    return describe_by_strides(2, dims, bnorm_f64, nullptr);
}

MomentsMerge::MomentsMerge(Engine &engine, dim_t shards, dim_t channels,
                           const Attributes *attributes)
    : Operation(engine, attributes) {
    require(shards >= 1, "shards is ", shards, "; it must be 1 or more");
    require(channels >= 0, "channels is ", channels, "; it may not be negative");
    accept_attributes("a merge", {});
    const dim_t dims[] = {shards, summary_rows, channels};
    parts_ = describe_by_strides(3, dims, bnorm_f64, nullptr);
    whole_ = describe_summary(channels);
    take(BNORM_ARG_SHARD_MOMENTS, Access::input, Match::vector, parts_);
    take(BNORM_ARG_MOMENTS, Access::output, Match::vector, whole_);
}

}  // namespace bnorm::impl
