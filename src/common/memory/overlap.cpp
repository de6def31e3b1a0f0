#include "common/memory/overlap.hpp"

#include <algorithm>
#include <array>

#include "common/base/data_type.hpp"

namespace bnorm::impl {
namespace {

// Finds whether some choice of 0 <= k[i] <= steps[i] makes the sum of k[i] * stride[i] a target.
class BoundedSum {
public:
    // Adds the terms that reach every byte of a tensor from its first.
    void add(const MemoryDesc &md) {
        dim_t contiguous = size_of(md.type);
        for (int i = 0; i < md.ndims; ++i) {
            const AxisLayout axis = md.axis(i);
            add(axis.stride * size_of(md.type), md.padded_dims[i] / axis.block - 1);
            contiguous *= axis.block;
        }
        add(1, contiguous - 1);
    }

    bool can_reach(dim_t target) {
        dim_t total = 0;
        for (int i = 0; i < count_; ++i) total += terms_[i].stride * terms_[i].steps;
        return search(0, target, total);
    }

private:
    struct Term {
        dim_t stride;
        dim_t steps;
    };

    // Keeps the terms merged and sorted, largest first: nested strides then leave the search at
    // most two choices at each level.
    void add(dim_t stride, dim_t steps) {
        if (stride == 0 || steps == 0) return;
        Term *const end = terms_.data() + count_;
        Term *place =
            std::find_if(terms_.data(), end, [&](Term term) { return term.stride <= stride; });
        if (place != end && place->stride == stride) {
            place->steps += steps;
            return;
        }
        std::move_backward(place, end, end + 1);
        *place = {stride, steps};
        ++count_;
    }

    // NOLINTNEXTLINE(misc-no-recursion): one level for each term.
    bool search(int index, dim_t target, dim_t reach) {
        if (index == count_) return target == 0;
        const Term term = terms_[index];
        const dim_t rest = reach - term.stride * term.steps;
        const dim_t fewest = divide_up(larger(target - rest, 0), term.stride);
        for (dim_t k = smaller(term.steps, target / term.stride); k >= fewest; --k) {
            if (--budget_ < 0 || search(index + 1, target - k * term.stride, rest)) return true;
        }
        return false;
    }

    std::array<Term, 2 * max_rank + 1> terms_{};
    int count_ = 0;
    int budget_ = 4096;
};

}  // namespace

bool share_bytes(const MemoryDesc &a, const MemoryDesc &b, dim_t distance) {
    // Byte i of `a` is byte j of `b` if i = distance + j. A tensor's bytes are symmetric about
    // their middle, so counting j back from b's last byte makes every term positive.
    const dim_t target = distance + b.extent() * size_of(b.type) - 1;
    BoundedSum sum;
    sum.add(a);
    sum.add(b);
    return target >= 0 && sum.can_reach(target);
}

}  // namespace bnorm::impl
