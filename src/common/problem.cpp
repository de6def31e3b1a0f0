#include "common/problem.hpp"

#include "common/data_type.hpp"

namespace bnorm::impl {
namespace {

// Constant statistics leave nothing to sum but the parameters' gradients.
Work work_of(const Problem &problem, bool result, bool residual, bool parameter_gradients) {
    if (problem.phase == bnorm_phase_reduce) return {true, false};
    const bool applies = result || (problem.backward && residual);
    if (problem.phase == bnorm_phase_apply) return {false, applies};
    return {(result && !problem.stats_are_given()) ||
                (parameter_gradients && problem.kind != Problem::Kind::layer),
            applies};
}

}  // namespace

bnorm_data_type_t Problem::common_type() const {
    const auto agrees = [&](const MemoryDesc *md) { return !md || md->type == data.src->type; };
    return agrees(data.diff_dst) && agrees(data.result) ? data.src->type : bnorm_data_type_undef;
}

Work Problem::most_work() const {
    return work_of(*this, data.result != nullptr, false,
                   backward && (has(bnorm_use_scale) || has(bnorm_use_shift)));
}

Work Problem::work_for(const Arguments &args) const {
    return work_of(*this, result_in(args) != nullptr, residual_in(args) != nullptr,
                   args[BNORM_ARG_DIFF_SCALE] || args[BNORM_ARG_DIFF_SHIFT]);
}

bool Problem::fills_padding() const {
    return !backward && data.result && data.result->is_padded() &&
           (kind == Kind::layer || activation.kind == Activation::Kind::clip);
}

// As in oneDNN, batch normalization leaves its statistics alone and layer normalization does not.
std::array<const Memory *, 3> Problem::sums_of_nothing(const Arguments &args) const {
    if (kind == Kind::layer && !backward && !stats_are_given()) {
        return {args[BNORM_ARG_MEAN], args[BNORM_ARG_VARIANCE], args[BNORM_ARG_INV_STD]};
    }
    return {args[BNORM_ARG_DIFF_SCALE], args[BNORM_ARG_DIFF_SHIFT], summary_in(args)};
}

double batch_weight_in(const Arguments &args) {
    const Memory *weight = args[BNORM_ARG_BATCH_WEIGHT];
    return weight ? read_value(weight->storage->handle(), weight->md.type, weight->md.offset) : 0;
}

double running_limit_in(const Problem &problem, const Arguments &args) {
    const Memory *running = args[BNORM_ARG_RUNNING_MEAN];
    return running && problem.has(bnorm_keep_running_stats_finite) ? largest_of(running->md.type)
                                                                   : 0;
}

}  // namespace bnorm::impl
