// A forward pass with so few rows that finding buffers for a batch would take longer than they do.
#pragma once

#include <optional>

#include "cpu/rows/plan.hpp"

namespace bnorm::impl::cpu {

class LoneRows {
public:
    // It takes no execution unless the kernel can read and write every tensor as it lies.
    static LoneRows of(const Problem &problem, const RowPlan &plan);

    bool take(const Arguments &args) const { return args.samples() <= most_samples_; }

    // Returns the first row that it had to leave to a batch, if there is one.
    std::optional<dim_t> run(const Arguments &args) const {
        const auto data = [&](Slot slot) { return host_data<float>(args.in_slot(slots_[slot])); };
        const dim_t rows = args.samples() * sample_rows_;
        const dim_t done = kernel_(form_, {data(src), data(result), data(scale), data(shift),
                                           data(mean), data(variance), data(inv_std), rows});
        return done < rows ? std::optional(done) : std::nullopt;
    }

private:
    enum Slot { src, result, scale, shift, mean, variance, inv_std, slots };

    dim_t most_samples_ = 0;
    dim_t sample_rows_ = 0;
    LoneRowKernel kernel_ = nullptr;
    std::array<uint8_t, slots> slots_{};
    LoneRowForm form_{};
};

}  // namespace bnorm::impl::cpu
