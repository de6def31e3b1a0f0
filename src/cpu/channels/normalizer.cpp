#include "cpu/channels/normalizer.hpp"

#include "cpu/channels/groups.hpp"

namespace bnorm::impl::cpu {
namespace {

// For a thread that must leave the writing to another.
ChannelVectors without_outputs(const Problem &problem, ChannelVectors vectors) {
    ChannelVectors &v = vectors;
    v.diff_scale = v.diff_shift = v.running_mean = v.running_variance = {};
    if (!problem.backward && !v.frozen) v.mean = v.variance = v.inv_std = {};
    return vectors;
}

}  // namespace

Normalizer::Normalizer(const PlannedReduction &planned, const Plan &plan,
                       const Execution &execution, const OrderedSums &samples)
    : Phases(planned, plan, execution, center_for(execution.problem)), samples_(samples) {}

Phases::Center Normalizer::center_for(const Problem &problem) {
    if (problem.backward) return Center::given_mean;
    return problem.recipe.statistics == Statistics::moments ? Center::running_mean : Center::zero;
}

void Normalizer::bind_position_values(Range positions, const CoefficientArrays &room,
                                      Binding &binding) const {
    binding.factors =
        execution_.values_of(ByPosition::scale(reduction_, problem_.scale), positions, room.gain);
    if (!problem_.shift || (problem_.backward && !problem_.recomputes())) return;
    binding.terms =
        execution_.values_of(ByPosition::shift(reduction_, problem_.shift), positions, room.offset);
}

void Normalizer::bind_forward_values(Range block, const CoefficientArrays &room,
                                     Binding &binding) const {
    binding.forward = {room, block.begin};
    if (problem_.space.groups)
        return finish_groups_forward(execution_, without_padding(block), nullptr, room, {});
    for_each_batch_of(reduction_, without_padding(block), [&](const Indices &at, dim_t done) {
        execution_.note_weights(
            math_in(room.gain.type).from_given_statistics(execution_.vectors, at, {}, room + done));
    });
}

void Normalizer::finish_channels(Range channels, const Sums &total,
                                 const CoefficientArrays &coefficients,
                                 const ChannelVectors &vectors) const {
    const ChannelKernels &math = math_in(real());
    const CoefficientKernel kernel = problem_.backward ? math.from_gradients
                                     : vectors.frozen  ? math.from_given_statistics
                                                       : math.from_moments;
    for_each_batch_of(reduction_, channels, [&](const Indices &at, dim_t done) {
        execution_.note_weights(kernel(vectors, at, total + done, coefficients + done));
    });
}

void Normalizer::finish(Range block, const Sums &total, const CoefficientArrays &coefficients,
                        bool writes) const {
    const Range channels = without_padding(block);
    const ChannelVectors &vectors = execution_.vectors;
    if (problem_.backward && !work_.reduces) clear(block, total);
    if (problem_.space.groups && problem_.backward) {
        finish_groups_backward(execution_, channels, total, coefficients, samples_);
    } else if (problem_.space.groups) {
        finish_groups_forward(execution_, channels, vectors.frozen ? nullptr : &total, coefficients,
                              samples_);
    } else if (writes) {
        finish_channels(channels, total, coefficients, vectors);
    } else {
        finish_channels(channels, total, coefficients, without_outputs(problem_, vectors));
    }
    zero_padding_of(block, coefficients);
}

}  // namespace bnorm::impl::cpu
