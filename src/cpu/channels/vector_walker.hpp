// Walks a view with the vector kernels.
#pragma once

#include <memory>
#include <optional>

#include "cpu/channels/pipeline.hpp"
#include "cpu/channels/walker.hpp"

namespace bnorm::impl::cpu {

class VectorWalker final : public Walker {
public:
    // If it `blanks`, it applies the problem's mask to each element. Otherwise it ignores that.
    VectorWalker(const Reduction &reduction, const View &view, const KernelSet &set, bool blanks);
    VectorWalker(const VectorWalker &) = delete;
    VectorWalker &operator=(const VectorWalker &) = delete;

    Geometry geometry() const override;
    bool may_overflow() const override { return second_try_.has_value(); }
    void prepare(Binding &binding, bool reduces) const override;
    void sum(const Binding &binding, Range channels, Range positions, const Sums &sums,
             const Turn *first_visit, Buffers &buffers) const override;
    void apply(const Binding &binding, Range channels, Range positions,
               const CoefficientArrays &coefficients, const Turn &turn,
               Buffers &buffers) const override;

private:
    dim_t buffered_channels() const {
        return smaller(sum_.buffered_channels(), apply_.buffered_channels());
    }
    void stash(const Binding &binding, Range channels, Range positions, Buffers &buffers) const;
    template <class Visit>
    void for_each_tile(const Binding &binding, Range channels, Range positions, dim_t most_rows,
                       const Visit &visit) const;

    Reduction reduction_;
    View view_;
    Operand stash_;
    bool in_streams_;
    bool can_stash_in_result_;
    bool can_trail_;
    Pipeline sum_;
    Pipeline apply_;
    std::optional<Pipeline> second_try_;  // Sums in f64.
    std::optional<Pipeline> stashing_;
};

// Null if the problem has no view.
std::unique_ptr<const Walker> vector_walker_for(const Reduction &reduction, const KernelSet &set);

}  // namespace bnorm::impl::cpu
