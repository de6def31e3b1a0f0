#include "cpu/channels/reference_walker.hpp"

#include <cstring>
#include <new>

#include "common/base/data_type.hpp"
#include "cpu/copy/strided.hpp"
#include "cpu/kernels/formulas.hpp"

namespace bnorm::impl::cpu {
namespace {

double value_at(Array array, dim_t index) { return read_value(array.data, array.type, index); }

// The same batch of channels or of positions in each tensor.
using Batches = PerTensor<Batch>;

// The batches are too large for the stack, so they take the room that only strips have a use for.
template <class Room>
const Batches &batches_in(Room &room, const DataLayouts &layouts, const Numbering &numbering,
                          Range range) {
    static_assert(sizeof(Batches) <= sizeof room);
    const auto of = [&](const MemoryDesc *md) { return Batch(md, numbering, range); };
    return *new (room.data()) Batches{of(layouts.src), of(layouts.diff_dst), of(layouts.result),
                                      of(nullptr), of(layouts.workspace)};
}

Coefficients<double> coefficients_at(const CoefficientArrays &arrays, dim_t c, bool backward) {
    return {value_at(arrays.origin, c), value_at(arrays.gain, c), value_at(arrays.offset, c),
            backward ? value_at(arrays.slope, c) : 0, value_at(arrays.weight, c)};
}

// A block of channels by a batch of positions. `first` is where those start in the binding's
// arrays.
class Elements {
public:
    Elements(const Reduction &reduction, const Rest &rest, const Binding &binding, Range block,
             const Batches &channels, Range positions, dim_t first, Buffers &buffers)
        : reduction_(reduction),
          rest_(rest),
          binding_(binding),
          data_(binding.data),
          bench_(binding.execution->bench_in(bnorm_f64, buffers)),
          inputs_(buffers.recomputed.doubles()),
          scales_(binding.factors.data != nullptr),
          first_channel_(block.begin),
          range_(positions),
          count_(length(positions)),
          channels_(channels),
          positions_(
              batches_in(buffers.strips[1], reduction.layouts, reduction.positions, positions)) {
        for (dim_t i = 0; binding.factors.data && i < count_; ++i)
            factors_[i] = value_at(binding.factors, first + i);
        for (dim_t i = 0; binding.factors.data && i < count_; ++i)
            terms_[i] = binding.terms.data ? value_at(binding.terms, first + i) : -0.0;
    }

    void sum(Terms terms, dim_t c, const Sums &sums) const {
        const bool has_gradient = terms != Terms::deviations;
        const bool normalizes = terms == Terms::normalized_gradients;
        const double center = value_at(sums.center, c);
        Values src;
        Values g;
        read_inputs(c, window_of(c), src, g);
        if (terms == Terms::scaled_gradients) scale(g);

        double first = 0;
        double second = 0;
        for (dim_t i = 0; i < count_; ++i) {
            const double deviation =
                normalizes ? half_deviation(src[i], terms_[i]) * factors_[i] : src[i] - center;
            const double weight = has_gradient ? g[i] : deviation;
            first += weight;
            second += weight * deviation;
        }
        sums.first[c] += first;
        sums.second[c] += second;
    }

    [[gnu::noinline]] void apply(dim_t c, const Coefficients<double> &coefficients) const {
        const Problem &problem = reduction_.problem;
        const Window window = window_of(c);
        Values src;
        Values g;
        Values y;
        read_inputs(c, window, src, g);
        if (problem.backward && scales_) scale(g);
        for (dim_t i = 0; i < count_; ++i) {
            y[i] = !problem.backward
                       ? scaled(normalize(src[i] * coefficients.weight, coefficients), i)
                   : problem.recipe.statistics_are_given ? frozen_src_gradient(g[i], coefficients)
                                                         : src_gradient(g[i], src[i], coefficients);
        }

        Bits bits;
        Strip result = strip_of(y, window, bits);
        if (binding_.largest) result.largest = binding_.largest + c;
        result.run(rest_.after);
        if (binding_.largest) return;
        if (workspace() && !problem.backward) write_bits(c, bits);
        strip_of(problem.backward ? g : src, window, bits).write(rest_.stored);
        if (data_.result) positions_.result.write(data_.result, channels_.result.offset(c), y);
    }

private:
    using Bits = std::array<uint8_t, batch_size / 8>;

    Window window_of(dim_t c) const {
        const dim_t channel = first_channel_ + c;
        return {bench_.set.copies,
                {reduction_.channels, {channel, channel + 1}, {1, 0, count_}},
                {reduction_.positions, range_, {count_, 1, 0}}};
    }

    Strip strip_of(Values &values, const Window &window, Bits &bits) const {
        return {bench_, window, {values.data(), bnorm_f64}, count_, {bits.data(), count_}, inputs_};
    }

    // Reads src and any gradient, and runs the steps `before`.
    void read_inputs(dim_t c, const Window &window, Values &src, Values &g) const {
        const bool backward = reduction_.problem.backward;
        positions_.src.read(data_.src, channels_.src.offset(c), src);
        if (backward) positions_.diff_dst.read(data_.diff_dst, channels_.diff_dst.offset(c), g);
        Bits bits{};
        if (backward && workspace()) read_bits(c, bits);
        if (reduction_.problem.recomputes()) recompute(c, src);
        strip_of(backward ? g : src, window, bits).run(rest_.before);
    }

    double scaled(double normalized, dim_t i) const {
        return scales_ ? multiply_add(normalized, factors_[i], terms_[i]) : normalized;
    }

    void scale(Values &g) const {
        for (dim_t i = 0; i < count_; ++i) g[i] *= factors_[i];
    }

    void recompute(dim_t c, const Values &src) const {
        const dim_t channel = first_channel_ + c;
        for (dim_t i = 0; i < count_; ++i) {
            const dim_t number = reduction_.is_across ? range_.begin + i : channel;
            const Coefficients<double> f = coefficients_at(binding_.forward.from(number), 0, false);
            const double y = normalize(src[i] * f.weight, f);
            if (reduction_.is_across) {
                const CoefficientArrays parameters = binding_.parameters.from(channel);
                inputs_[i] = y * value_at(parameters.gain, 0) + value_at(parameters.offset, 0);
            } else {
                inputs_[i] = scaled(y, i);
            }
        }
    }

    uint8_t *workspace() const { return static_cast<uint8_t *>(data_.workspace); }
    dim_t bit_of(dim_t c, dim_t i) const {
        return channels_.workspace.offset(c) + positions_.workspace.offset(i);
    }

    void read_bits(dim_t c, Bits &bits) const {
        for (dim_t i = 0; i < count_; ++i)
            bits[i / 8] |= (workspace()[bit_of(c, i) / 8] >> bit_of(c, i) % 8 & 1) << i % 8;
    }

    // Another thread may have the other bits of a byte.
    void write_bits(dim_t c, const Bits &bits) const {
        for (dim_t i = 0; i < count_; ++i) {
            __atomic_fetch_or(workspace() + bit_of(c, i) / 8,
                              (bits[i / 8] >> i % 8 & 1) << bit_of(c, i) % 8, __ATOMIC_RELAXED);
        }
    }

    const Reduction &reduction_;
    const Rest &rest_;
    const Binding &binding_;
    const PerTensor<void *> &data_;
    Workbench bench_;
    double *inputs_;  // Of an activation.
    bool scales_;
    dim_t first_channel_;
    Range range_;
    dim_t count_;
    const Batches &channels_;
    const Batches &positions_;
    Values factors_;
    Values terms_;
};

// Calls `visit(elements, channel)` for each channel of each batch of positions.
template <class Visit>
void for_each_batch(const Reduction &reduction, const Rest &rest, const Binding &binding,
                    Range channels, Range positions, Buffers &buffers, const Visit &visit) {
    const Batches &block =
        batches_in(buffers.strips[0], reduction.layouts, reduction.channels, channels);
    for_each_piece(positions, batch_size, [&](Range range) {
        const Elements elements(reduction, rest, binding, channels, block, range,
                                range.begin - positions.begin, buffers);
        for (dim_t c = 0; c < length(channels); ++c) visit(elements, c);
    });
}

}  // namespace

// A masked walker gives it the valid elements alone.
ReferenceWalker::ReferenceWalker(const Reduction &reduction)
    : reduction_(reduction), rest_(reduction.problem.recipe, bnorm_f64) {
    rest_.drop_blanks();
}

Geometry ReferenceWalker::geometry() const {
    Geometry g{};
    g.channels = reduction_.channels.count();
    g.channel_unit = 1;
    // Enough to use whole cache lines of a channels-last tensor, few enough to keep them cached.
    g.block_limit = 32;
    g.row = g.position_unit = 1;
    g.first_span = batch_size;
    g.interleaved = true;
    return g;
}

void ReferenceWalker::prepare(Binding &binding, bool /*reduces*/) const {
    zero_result_padding(binding);
    if (!reduction_.problem.backward && binding.data.workspace)
        std::memset(binding.data.workspace, 0,
                    divide_up(reduction_.layouts.workspace->extent(), 8));
}

void ReferenceWalker::sum(const Binding &binding, Range channels, Range positions, const Sums &sums,
                          const Turn * /*first_visit*/, Buffers &buffers) const {
    const Terms terms = terms_of(reduction_);
    for_each_batch(reduction_, rest_, binding, channels, positions, buffers,
                   [&](const Elements &elements, dim_t c) { elements.sum(terms, c, sums); });
}

void ReferenceWalker::apply(const Binding &binding, Range channels, Range positions,
                            const CoefficientArrays &coefficients, const Turn & /*turn*/,
                            Buffers &buffers) const {
    const bool backward = reduction_.problem.backward;
    for_each_batch(reduction_, rest_, binding, channels, positions, buffers,
                   [&](const Elements &elements, dim_t c) {
                       elements.apply(c, coefficients_at(coefficients, c, backward));
                   });
}

}  // namespace bnorm::impl::cpu
