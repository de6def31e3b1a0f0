#include "cpu/channels/masked_walker.hpp"

#include <utility>

namespace bnorm::impl::cpu {

MaskedWalker::MaskedWalker(const Problem &problem, const KernelSet &set,
                           std::unique_ptr<const Walker> plain,
                           std::unique_ptr<const Walker> blanking, int most_changes)
    : problem_(problem),
      set_(set),
      plain_(std::move(plain)),
      blanking_(std::move(blanking)),
      most_changes_(most_changes) {}

// The two walkers would not agree on where diff_dst is, so it is not parked.
void MaskedWalker::prepare(Binding &binding, bool /*reduces*/) const {
    plain_->prepare(binding, false);
    zero_output_padding(problem_, binding);
}

template <class Visit>
void MaskedWalker::for_each_stretch(const Binding &binding, Range channels, Range positions,
                                    const Visit &visit) const {
    using Kind = ValidPositions::Kind;
    binding.mask->for_each_sample(channels, [&](Range alike, ValidPositions valid) {
        if (valid.count(positions) == length(positions))
            return visit(plain_.get(), alike, positions);
        valid.for_each_stretch(positions, most_changes_, [&](Range stretch, Kind kind) {
            visit(kind == Kind::valid   ? plain_.get()
                  : kind == Kind::mixed ? blanking_.get()
                                        : nullptr,
                  alike, stretch);
        });
    });
}

void MaskedWalker::sum(const Binding &binding, Range channels, Range positions, const Sums &sums,
                       Buffers &buffers) const {
    for_each_stretch(binding, channels, positions,
                     [&](const Walker *walker, Range alike, Range stretch) {
                         if (walker)
                             walker->sum(binding, alike, stretch,
                                         sums + (alike.begin - channels.begin), buffers);
                     });
}

void MaskedWalker::apply(const Binding &binding, Range channels, Range positions,
                         const CoefficientArrays &coefficients, dim_t channels_ahead,
                         Buffers &buffers) const {
    for_each_stretch(
        binding, channels, positions, [&](const Walker *walker, Range alike, Range stretch) {
            if (!walker) return zero_results(problem_, set_, binding, alike, stretch);
            walker->apply(binding, alike, stretch, coefficients + (alike.begin - channels.begin),
                          channels_ahead, buffers);
        });
}

void zero_results(const Problem &problem, const KernelSet &set, const Binding &binding,
                  Range channels, Range positions) {
    const IndexSpace &space = problem.space;
    channels.end = smaller(channels.end, space.channels.count());
    const Window window{
        set.copies, {space.channels, channels, {1, 0, 0}}, {space.positions, positions, {1, 0, 0}}};
    if (binding.data.result) window.zero(*problem.data.result.layout, binding.data.result);
    if (problem.backward && binding.data.extra)
        window.zero(*problem.data.extra.layout, binding.data.extra);
}

}  // namespace bnorm::impl::cpu
