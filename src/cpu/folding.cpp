#include "cpu/folding.hpp"

#include "common/base/data_type.hpp"
#include "common/runtime/arguments.hpp"
#include "cpu/copy/strided.hpp"
#include "cpu/kernels/moments.hpp"
#include "cpu/platform/host_storage.hpp"
#include "cpu/platform/threads.hpp"

namespace bnorm::impl::cpu {
namespace {

// Channels that a thread takes together, to share cache lines if they are adjacent in memory.
constexpr dim_t block_channels = 32;

double value_or(const Argument *vector, dim_t index, double otherwise) {
    return vector ? read_value(host_data(vector), vector->md->type, index) : otherwise;
}

// In f64, so each result is rounded once.
class Fold final : public Implementation {
public:
    explicit Fold(const Folding &request)
        : request_(request), positions_(request.group(), ~AxisSet().set(request.channel_axis())) {}

    void execute(Stream &stream, const Arguments &args) const override {
        if (request_.channels() == 0) return;
        Threads(stream).share_out(request_.channels(), positions_.count(), [&](Range channels) {
            for_each_piece(channels, block_channels, [&](Range block) { fold_block(args, block); });
        });
        const Argument *folded = args[BNORM_ARG_FOLDED_WEIGHTS];
        if (folded) zero_padding(*folded->md, host_data(folded));
    }

private:
    void fold_block(const Arguments &args, Range block) const {
        const MemoryDesc &group = request_.group();
        const dim_t group_channels = group.dims[request_.channel_axis()];
        const Argument *folded_bias = args[BNORM_ARG_FOLDED_BIAS];
        double gains[block_channels];
        dim_t bases[block_channels];
        for (dim_t i = 0; i < length(block); ++i) {
            const dim_t c = block.begin + i;
            const double r = value_or(
                args[BNORM_ARG_INV_STD], c,
                inverse_sd(value_or(args[BNORM_ARG_VARIANCE], c, 1), request_.epsilon(), true));
            gains[i] = value_or(args[BNORM_ARG_SCALE], c, 1) * r;
            bases[i] = c / group_channels * request_.group_stride() +
                       group.axis(request_.channel_axis()).offset(c % group_channels);
            const double centered =
                value_or(args[BNORM_ARG_BIAS], c, 0) - value_or(args[BNORM_ARG_MEAN], c, 0);
            write_value(centered * gains[i] + value_or(args[BNORM_ARG_SHIFT], c, 0),
                        host_data(folded_bias), folded_bias->md->type, c);
        }
        for_each_piece({0, positions_.count()}, batch_size, [&](Range range) {
            const Batch batch(&group, positions_, range);
            for (dim_t i = 0; i < length(block); ++i) {
                Values weights;
                batch.read(host_data(args[BNORM_ARG_WEIGHTS]), bases[i], weights);
                for (dim_t k = 0; k < length(range); ++k) weights[k] *= gains[i];
                batch.write(host_data(args[BNORM_ARG_FOLDED_WEIGHTS]), bases[i], weights);
            }
        });
    }

    const Folding &request_;
    Numbering positions_;
};

}  // namespace

Verdict fold(const Folding &request) { return accept<Fold>(request); }

}  // namespace bnorm::impl::cpu
