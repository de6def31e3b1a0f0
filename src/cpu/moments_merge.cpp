#include "cpu/moments_merge.hpp"

#include "common/norm/problem.hpp"
#include "cpu/kernels/moments.hpp"
#include "cpu/platform/host_storage.hpp"

namespace bnorm::impl::cpu {
namespace {

// In the order of the shards, so that every process that merges them gets the same bits.
class Merge final : public Implementation {
public:
    explicit Merge(const MomentsMerge &request) : request_(request) {}

    void execute(Stream & /*stream*/, const Arguments &args) const override {
        const dim_t channels = request_.channels();
        const auto *shards = host_data<const double>(args[BNORM_ARG_SHARD_MOMENTS]);
        auto *whole = host_data<double>(args[BNORM_ARG_MOMENTS]);
        for (dim_t c = 0; c < channels; ++c) {
            const auto of = [&](dim_t shard, int row) {
                return shards[(shard * summary_rows + row) * channels + c];
            };
            double count = 0;
            double mean = 0;
            double variance = 0;
            for (dim_t shard = 0; shard < request_.shards(); ++shard) {
                const double size = of(shard, count_row);
                if (size == 0) continue;
                // Weighing by shares, and not by counts, keeps the sums in range.
                const double rest = count / (count + size);
                const double share = size / (count + size);
                const double merged = mean + share * (of(shard, first_row) - mean);
                const auto about_merged = [&](double own_mean, double own_variance, double weight) {
                    return moved_by(own_mean - merged, {0, weight * own_variance}, weight).second;
                };
                variance = about_merged(mean, variance, rest) +
                           about_merged(of(shard, first_row), of(shard, second_row), share);
                mean = merged;
                count += size;
            }
            whole[count_row * channels + c] = count;
            whole[first_row * channels + c] = mean;
            whole[second_row * channels + c] = variance;
        }
    }

private:
    const MomentsMerge &request_;
};

}  // namespace

Verdict merge_moments(const MomentsMerge &request) { return accept<Merge>(request); }

}  // namespace bnorm::impl::cpu
