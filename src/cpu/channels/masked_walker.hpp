// Walks the data of a problem that has a mask.
//
// Padding comes in long stretches of positions. Those are skipped, and the valid ones go to a
// walker that knows nothing of masks. Only where the mask changes often are the elements blanked
// one by one.
#pragma once

#include <memory>

#include "cpu/channels/walker.hpp"

namespace bnorm::impl::cpu {

class MaskedWalker final : public Walker {
public:
    // For `most_changes`: the walkers allow no cuts but those of their geometry.
    static constexpr int no_cuts = -1;

    // `blanking` takes the words of the mask that have more than `most_changes`. It may be null if
    // no word can.
    MaskedWalker(std::unique_ptr<const Walker> plain, std::unique_ptr<const Walker> blanking,
                 int most_changes);

    Geometry geometry() const override { return plain_->geometry(); }
    bool may_overflow() const override { return plain_->may_overflow(); }
    void prepare(Binding &binding, bool reduces) const override;
    void sum(const Binding &binding, Range channels, Range positions, const Sums &sums,
             const Turn *first_visit, Buffers &buffers) const override;
    void apply(const Binding &binding, Range channels, Range positions,
               const CoefficientArrays &coefficients, const Turn &turn,
               Buffers &buffers) const override;

private:
    // Calls `visit(walker, channels, positions)`, with null for a stretch that is masked.
    template <class Visit>
    void for_each_stretch(const Binding &binding, Range channels, Range positions,
                          const Visit &visit) const;

    std::unique_ptr<const Walker> plain_;
    std::unique_ptr<const Walker> blanking_;
    int most_changes_;
};

// Sets some channels by some positions of the outputs that have every element to zero.
void zero_results(const Execution &execution, Range channels, Range positions);

}  // namespace bnorm::impl::cpu
