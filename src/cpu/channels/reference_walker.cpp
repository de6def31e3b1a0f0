#include "cpu/channels/reference_walker.hpp"

#include <cstring>
#include <new>

#include "common/base/data_type.hpp"
#include "cpu/channels/fusions.hpp"
#include "cpu/copy/strided.hpp"
#include "cpu/kernels/formulas.hpp"

namespace bnorm::impl::cpu {
namespace {

double value_at(Array array, dim_t index) { return read_value(array.data, array.type, index); }

// The same batch of channels or of positions in each tensor.
using Batches = PerTensor<Batch>;

// The batches are too large for the stack, so they take the room that only stages have a use for.
template <class Room>
const Batches &batches_in(Room &room, const DataLayouts &layouts, const Numbering &numbering,
                          Range range) {
    static_assert(sizeof(Batches) <= sizeof room);
    const auto of = [&](const MemoryDesc *md) { return Batch(md, numbering, range); };
    return *new (room.data()) Batches{of(layouts.src), of(layouts.diff_dst), of(layouts.result),
                                      of(layouts.extra), of(layouts.workspace)};
}

Coefficients<double> coefficients_at(const CoefficientArrays &arrays, dim_t c, bool backward) {
    return {value_at(arrays.origin, c), value_at(arrays.gain, c), value_at(arrays.offset, c),
            backward ? value_at(arrays.slope, c) : 0, value_at(arrays.weight, c)};
}

// A block of channels by a batch of positions. `first` is where those start in the binding's
// arrays.
class Elements {
public:
    Elements(const Reduction &reduction, const KernelSet &set, const Binding &binding, Range block,
             const Batches &channels, Range positions, dim_t first, Buffers &buffers)
        : reduction_(reduction),
          set_(set),
          recipe_(reduction.problem.recipe),
          binding_(binding),
          data_(binding.data),
          buffers_(buffers),
          fusions_(reduction.problem, set, bnorm_f64, *binding.args, buffers.chain),
          scales_(binding.factors.data != nullptr),
          first_channel_(block.begin),
          range_(positions),
          count_(length(positions)),
          channels_(channels),
          positions_(
              batches_in(buffers.strips[1], reduction.layouts, reduction.positions, positions)) {
        for (dim_t i = 0; binding.factors.data && i < count_; ++i)
            factors_[i] = value_at(binding.factors, first + i);
        for (dim_t i = 0; binding.terms.data && i < count_; ++i)
            terms_[i] = value_at(binding.terms, first + i);
    }

    void sum(Terms terms, dim_t c, const Sums &sums) const {
        const bool has_gradient = terms != Terms::deviations;
        const bool normalizes = terms == Terms::normalized_gradients;
        const double center = value_at(sums.center, c);
        Values src;
        Values g;
        read_src(c, src);
        if (has_gradient) read_gradient(c, src, terms == Terms::scaled_gradients, g);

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

    [[gnu::noinline]] void forward(dim_t c, const Coefficients<double> &coefficients) const {
        const Problem &problem = reduction_.problem;
        const Window window = window_of(c);
        Values src;
        Values y;
        read_src(c, src);
        for (dim_t i = 0; i < count_; ++i)
            y[i] = scaled(normalize(src[i] * coefficients.weight, coefficients), i);
        if (recipe_.normalized_rounding != bnorm_data_type_undef)
            fusions_.round_and_scale(span_of(y), window);
        if (data_.extra) add_extra(c, y);
        if (workspace()) mark(c, y);
        Chain(set_, bnorm_f64, *binding_.args, buffers_.chain)
            .run(recipe_.steps, 0, span_of(y), window);
        if (binding_.largest) {
            return set_.steps.f64.measure({1, count_, y.data(), nullptr, 0, nullptr, 0, false},
                                          binding_.largest + c);
        }
        fusions_.divide_by_scales(span_of(y), window);
        if (problem.sum) fusions_.write(problem.sum, span_of(src), window);
        write(Role::result, c, y);
    }

    [[gnu::noinline]] void backward(dim_t c, const Coefficients<double> &coefficients) const {
        Values src;
        Values g;
        read(Role::src, c, src);
        read_gradient(c, src, scales_, g);
        write(Role::extra, c, g);
        for (dim_t i = 0; i < count_; ++i) {
            g[i] = recipe_.statistics_are_given ? frozen_src_gradient(g[i], coefficients)
                                                : src_gradient(g[i], src[i], coefficients);
        }
        fusions_.add_gradient_of_sum(span_of(g), window_of(c));
        write(Role::result, c, g);
    }

private:
    Span span_of(Values &values) const { return {values.data(), count_}; }

    Window window_of(dim_t c) const {
        const dim_t channel = first_channel_ + c;
        return {set_.copies,
                {reduction_.channels, {channel, channel + 1}, {1, 0, count_}},
                {reduction_.positions, range_, {1, 0, 1}}};
    }

    void read_src(dim_t c, Values &src) const {
        read(Role::src, c, src);
        fusions_.add(span_of(src), window_of(c));
        fusions_.round_sum(span_of(src));
    }

    double scaled(double normalized, dim_t i) const {
        return scales_ ? multiply_add(normalized, factors_[i], terms_[i]) : normalized;
    }

    void read(Role role, dim_t c, Values &values) const {
        positions_[role].read(data_[role], channels_[role].offset(c), values);
    }

    void write(Role role, dim_t c, const Values &values) const {
        if (data_[role]) positions_[role].write(data_[role], channels_[role].offset(c), values);
    }

    uint8_t *workspace() const { return static_cast<uint8_t *>(data_.workspace); }
    dim_t bit_of(dim_t c, dim_t i) const {
        return channels_.workspace.offset(c) + positions_.workspace.offset(i);
    }

    void add_extra(dim_t c, Values &y) const {
        Values extra;
        read(Role::extra, c, extra);
        for (dim_t i = 0; i < count_; ++i) y[i] += extra[i];
    }

    void mark(dim_t c, Values &y) const {
        uint8_t bits[batch_size / 8];
        set_.stages.f64.mark(y.data(), count_, recipe_.activation(), bits);
        for (dim_t i = 0; i < count_; ++i) {
            // Another thread may have the other bits of the byte.
            __atomic_fetch_or(workspace() + bit_of(c, i) / 8,
                              (bits[i / 8] >> i % 8 & 1) << bit_of(c, i) % 8, __ATOMIC_RELAXED);
        }
    }

    void gate(dim_t c, Values &g) const {
        uint8_t bits[batch_size / 8] = {};
        for (dim_t i = 0; i < count_; ++i)
            bits[i / 8] |= (workspace()[bit_of(c, i) / 8] >> bit_of(c, i) % 8 & 1) << i % 8;
        set_.stages.f64.gate(g.data(), count_, recipe_.activation(), bits);
    }

    void pass_back(dim_t c, const Values &src, Values &g) const {
        const dim_t channel = first_channel_ + c;
        double *y = buffers_.recomputed.doubles();
        for (dim_t i = 0; i < count_; ++i) {
            const dim_t number = reduction_.is_across ? range_.begin + i : channel;
            const Coefficients<double> f = coefficients_at(binding_.forward.from(number), 0, false);
            y[i] = normalize(src[i] * f.weight, f);
            if (reduction_.is_across) {
                const CoefficientArrays parameters = binding_.parameters.from(channel);
                y[i] = y[i] * value_at(parameters.gain, 0) + value_at(parameters.offset, 0);
            } else {
                y[i] = scaled(y[i], i);
            }
        }
        set_.steps.f64.pass_back(recipe_.activation(), {g.data(), count_}, y, {});
    }

    void read_gradient(dim_t c, const Values &src, bool scales, Values &g) const {
        read(Role::diff_dst, c, g);
        if (workspace()) gate(c, g);
        if (reduction_.problem.recomputes()) pass_back(c, src, g);
        for (dim_t i = 0; scales && i < count_; ++i) g[i] *= factors_[i];
    }

    const Reduction &reduction_;
    const KernelSet &set_;
    const Recipe &recipe_;
    const Binding &binding_;
    const PerTensor<void *> &data_;
    Buffers &buffers_;
    Fusions fusions_;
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
void for_each_batch(const Reduction &reduction, const KernelSet &set, const Binding &binding,
                    Range channels, Range positions, Buffers &buffers, const Visit &visit) {
    const Batches &block =
        batches_in(buffers.strips[0], reduction.layouts, reduction.channels, channels);
    for_each_piece(positions, batch_size, [&](Range range) {
        const Elements elements(reduction, set, binding, channels, block, range,
                                range.begin - positions.begin, buffers);
        for (dim_t c = 0; c < length(channels); ++c) visit(elements, c);
    });
}

}  // namespace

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
    zero_output_padding(reduction_.problem, binding);
    if (!reduction_.problem.backward && binding.data.workspace)
        std::memset(binding.data.workspace, 0,
                    divide_up(reduction_.layouts.workspace->extent(), 8));
}

void ReferenceWalker::sum(const Binding &binding, Range channels, Range positions, const Sums &sums,
                          Buffers &buffers) const {
    const Terms terms = terms_of(reduction_);
    for_each_batch(reduction_, set_, binding, channels, positions, buffers,
                   [&](const Elements &elements, dim_t c) { elements.sum(terms, c, sums); });
}

void ReferenceWalker::apply(const Binding &binding, Range channels, Range positions,
                            const CoefficientArrays &coefficients, dim_t /*channels_ahead*/,
                            Buffers &buffers) const {
    const bool backward = reduction_.problem.backward;
    for_each_batch(reduction_, set_, binding, channels, positions, buffers,
                   [&](const Elements &elements, dim_t c) {
                       const Coefficients<double> own = coefficients_at(coefficients, c, backward);
                       if (backward) return elements.backward(c, own);
                       elements.forward(c, own);
                   });
}

}  // namespace bnorm::impl::cpu
