#include "cpu/channels/parameter_sums.hpp"

#include <algorithm>
#include <cstring>

namespace bnorm::impl::cpu {

ParameterSums::ParameterSums(const PlannedReduction &planned, const Arguments &args, Reach reach)
    : Phases(planned, args, reach, Center::zero) {
    parameters_.scale = array_of(problem_.scale, args);
    parameters_.shift = array_of(problem_.shift, args);
    parameters_.diff_scale = array_of(problem_.diff_scale, args);
    parameters_.diff_shift = array_of(problem_.diff_shift, args);
}

void ParameterSums::reduce(Range block, dim_t chunk, const Sums &sums, Buffers &buffers) const {
    // Adding the first piece to zeros would change nothing.
    const Range all = plan().positions_of({chunk, chunk + 1});
    const dim_t first_end = smaller(all.begin + piece_size(), all.end);
    sum(block, {all.begin, first_end}, sums, buffers);
    for_each_piece({first_end, all.end}, piece_size(),
                   [&](Range piece) { add_piece(block, piece, sums, buffers); });
}

void ParameterSums::start(Range block, const Sums &sums) {
    std::memset(sums.center.data, 0, length(block) * size_of(sums.center.type));
    std::fill_n(sums.first, length(block), 0.0);
    std::fill_n(sums.second, length(block), 0.0);
}

// Enough rows for whole flushes of the sums, and no more than stay in cache. Where rows interleave,
// enough to read whole pages. It does not follow the machine, because it decides the roundings.
dim_t ParameterSums::piece_size() const {
    constexpr dim_t piece_elements = 16384;
    constexpr dim_t fewest = 32;
    constexpr dim_t most = max_block_of(bnorm_f64);
    const Geometry &g = plan().geometry();
    return std::clamp(round_down(piece_elements / larger(g.channels, 1), fewest),
                      g.interleaved ? fewest : most, most);
}

void ParameterSums::add_piece(Range block, Range piece, const Sums &sums, Buffers &buffers) const {
    const Sums own = buffers.piece.as(real());
    sum(block, piece, own, buffers);
    math_in(real()).merge(sums, own, length(block), 0, static_cast<double>(length(piece)));
}

// The factor and term of a position normalize src, with the statistics that the pass was given.
void ParameterSums::bind_position_values(Range positions, const CoefficientArrays &room,
                                         Binding &binding) const {
    for_each_batch_of(
        reduction_.positions, reduction_.position_placement, positions,
        [&](const Indices &at, dim_t done) {
            math_in(room.gain.type).from_given_statistics(vectors_, at, {}, room + done);
        });
    binding.factors = room.gain;
    binding.terms = room.origin;
    binding.forward = {room, positions.begin};
}

void ParameterSums::bind_forward_values(Range block, const CoefficientArrays &room,
                                        Binding &binding) const {
    const ChannelKernels &math = math_in(room.gain.type);
    for_each_batch_of(reduction_.channels, reduction_.channel_placement, without_padding(block),
                      [&](const Indices &at, dim_t done) {
                          math.read(parameters_.scale, at, 1, (room.gain + done).data);
                          math.read(parameters_.shift, at, 0, (room.offset + done).data);
                      });
    if (problem_.recipe.adds_one_to_scale) add_one(room.gain, room.gain, length(block));
    binding.parameters = {room, block.begin};
}

void ParameterSums::finish(Range block, const Sums &total,
                           const CoefficientArrays & /*coefficients*/, bool /*writes*/) const {
    for_each_batch_of(reduction_.channels, reduction_.channel_placement, without_padding(block),
                      [&](const Indices &at, dim_t done) {
                          math_in(real()).write_parameter_gradients(parameters_, at, total + done);
                      });
}

}  // namespace bnorm::impl::cpu
