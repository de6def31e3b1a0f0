// An operation whose attributes ask for steps: post-ops, scales and zero points.
#pragma once

#include <forward_list>

#include "common/norm/recipe.hpp"
#include "common/runtime/operation.hpp"

namespace bnorm::impl {

class SteppedOperation : public Operation {
protected:
    using Operation::Operation;

    // A dense tensor with the sizes of `data` along these axes, or one element if there are none.
    static MemoryDesc vector_over(AxisSet axes, bnorm_data_type_t type, const MemoryDesc &data);
    // A copy that lives as long as the operation.
    const MemoryDesc &keep(const MemoryDesc &md) { return layouts_.emplace_front(md); }
    // A layout that has the dims of src as engines see it: with the samples that are planned for.
    const MemoryDesc &planned(const MemoryDesc &layout) {
        return keep(batch().with_samples(layout, batch().planned_samples()));
    }
    // Fails if a tensor has runtime values, unless the batch is open.
    void require_known_or_open(const MemoryDesc &md, const char *name) const {
        if (!batch()) require_fixed_sizes(md, name);
    }

    // These append to `steps`, and list the arguments that the steps read. `wide` says that the
    // arithmetic is in f64.
    void add_post_ops(Steps &steps, const MemoryDesc &dst, bool wide);
    // These two do nothing unless the attributes have such values for the argument.
    void add_scale(Steps &steps, StepKind kind, int argument, const MemoryDesc &data);
    void add_zero_point(Steps &steps, StepKind kind, int argument, const MemoryDesc &data);

    // Lists an input that broadcasts to dst. It settles a format of `any`.
    Operand take_operand(int id, MemoryDesc &md, const MemoryDesc &dst);

    // For verbose output.
    std::string describe_steps() const;

private:
    Operand take_quantity(int id, int mask, bnorm_data_type_t type, const MemoryDesc &data);
    Operand take_slopes(int id, int mask, const MemoryDesc &dst);

    std::forward_list<MemoryDesc> layouts_;
};

}  // namespace bnorm::impl
