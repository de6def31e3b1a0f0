#include "cpu/channels/parameter_sums.hpp"

#include <algorithm>

#include "cpu/execution/ordered_sums.hpp"

namespace bnorm::impl::cpu {

void ParameterSums::reduce(Range block, dim_t chunk, const Sums &sums, const Turn & /*turn*/,
                           Buffers &buffers) const {
    // Adding the first piece to zeros would change nothing.
    const Range all = plan().positions_of({chunk, chunk + 1});
    const dim_t first_end = smaller(all.begin + piece_size(), all.end);
    sum(block, {all.begin, first_end}, sums, {}, buffers);
    for_each_piece({first_end, all.end}, piece_size(),
                   [&](Range piece) { add_piece(block, piece, sums, buffers); });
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
    sum(block, piece, own, {}, buffers);
    add_to(sums, own, length(block));
}

// The factor and term of a position normalize src, with the statistics that the pass was given.
void ParameterSums::bind_position_values(Range positions, const CoefficientArrays &room,
                                         Binding &binding) const {
    for_each_batch_of(execution_.along, positions, [&](const Indices &at, dim_t done) {
        math_in(room.gain.type).from_given_statistics(execution_.vectors, at, {}, room + done);
    });
    binding.factors = room.gain;
    binding.terms = room.origin;
    binding.forward = {room, positions.begin};
}

void ParameterSums::bind_forward_values(Range block, const CoefficientArrays &room,
                                        Binding &binding) const {
    const Range own = without_padding(block);
    execution_.read(ByPosition::scale(execution_.along, problem_.scale), own, room.gain);
    execution_.read(ByPosition::shift(execution_.along, problem_.shift), own, room.offset);
    binding.parameters = {room, block.begin};
}

void ParameterSums::finish(Range block, const Sums &total,
                           const CoefficientArrays & /*coefficients*/, bool /*writes*/) const {
    execution_.write_parameter_gradients(without_padding(block), total);
}

}  // namespace bnorm::impl::cpu
