#include "cpu/channels/normalizer.hpp"

namespace bnorm::impl::cpu {

Normalizer::Normalizer(const PlannedReduction &planned, const Arguments &args, Reach reach)
    : Phases(planned, args, reach, center_for(planned.reduction.problem)),
      scale_(array_of(problem_.scale, args)),
      shift_(array_of(problem_.shift, args)) {}

Array Normalizer::by_position(Array values, Range positions, double otherwise, Array room) const {
    if (values.data && values.type == room.type && !reduction_.position_placement)
        return values + positions.begin;
    for_each_batch_of(reduction_.positions, reduction_.position_placement, positions,
                      [&](const Indices &at, dim_t done) {
                          math_in(room.type).read(values, at, otherwise, (room + done).data);
                      });
    return room;
}

Array Normalizer::scale_at(Range positions, Array room) const {
    const Array scale = by_position(scale_, positions, 1, room);
    if (!problem_.recipe.adds_one_to_scale) return scale;
    add_one(scale, room, length(positions));
    return room;
}

void Normalizer::bind_position_values(Range positions, const CoefficientArrays &room,
                                      Binding &binding) const {
    binding.factors = scale_at(positions, room.gain);
    if (!problem_.backward || problem_.recomputes())
        binding.terms = shift_at(positions, room.offset);
}

void Normalizer::bind_forward_values(Range block, const CoefficientArrays &room,
                                     Binding &binding) const {
    for_each_batch_of(
        reduction_.channels, reduction_.channel_placement, without_padding(block),
        [&](const Indices &at, dim_t done) {
            note_weights(
                math_in(room.gain.type).from_given_statistics(vectors_, at, {}, room + done));
        });
    binding.forward = {room, block.begin};
}

void Normalizer::finish(Range block, const Sums &total, const CoefficientArrays &coefficients,
                        bool writes) const {
    const ChannelKernels &math = math_in(real());
    const CoefficientKernel kernel = problem_.backward ? math.from_gradients
                                     : vectors_.frozen ? math.from_given_statistics
                                                       : math.from_moments;
    if (problem_.backward && !work_.reduces) clear(block, total);

    const auto find = [&](const ChannelVectors &vectors) {
        for_each_batch_of(reduction_.channels, reduction_.channel_placement, without_padding(block),
                          [&](const Indices &at, dim_t done) {
                              note_weights(kernel(vectors, at, total + done, coefficients + done));
                          });
    };
    if (writes) {
        find(vectors_);
    } else {
        find(without_outputs(problem_, vectors_));
    }
    zero_padding_of(block, coefficients);
}

}  // namespace bnorm::impl::cpu
