#include "cpu/moments_merge.hpp"

#include "common/problem.hpp"
#include "cpu/host_storage.hpp"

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
            double count = 0;
            double mean = 0;
            double variance = 0;
            for (dim_t shard = 0; shard < request_.shards(); ++shard) {
                const double *part = shards + shard * summary_rows * channels + c;
                if (part[count_row * channels] == 0) continue;
                const double before = count;
                count += part[count_row * channels];
                const double share = part[count_row * channels] / count;
                const double step = part[first_row * channels] - mean;
                mean += share * step;
                const double rest = before / count;
                variance =
                    rest * variance + share * (part[second_row * channels] + rest * step * step);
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
