// The tensors of a normalization that have a value for every element. This is plain data.
#pragma once

#include "common/base/math.hpp"

namespace bnorm::impl {

enum class Role { src, diff_dst, result, extra, workspace };
constexpr Role all_roles[] = {Role::src, Role::diff_dst, Role::result, Role::extra,
                              Role::workspace};

template <class T>
struct PerTensor {
    T src;
    T diff_dst;
    T result;     // dst, or diff_src.
    T extra;      // An operand of a step that kernels walk beside the others.
    T workspace;  // A bit for each element, which is set if the activation let it pass.

    T &operator[](Role role) { return this->*members[static_cast<int>(role)]; }
    const T &operator[](Role role) const { return this->*members[static_cast<int>(role)]; }

private:
    // As a local of an inlined function, GCC 12 has read this table before it wrote it.
    static constexpr T PerTensor::*members[] = {&PerTensor::src, &PerTensor::diff_dst,
                                                &PerTensor::result, &PerTensor::extra,
                                                &PerTensor::workspace};
};

// A place or a stride in each tensor: in elements, or for the workspace in bits.
using Offsets = PerTensor<dim_t>;

static constexpr Offsets operator+(const Offsets &a, const Offsets &b) {
    return {a.src + b.src, a.diff_dst + b.diff_dst, a.result + b.result, a.extra + b.extra,
            a.workspace + b.workspace};
}

static constexpr Offsets operator*(const Offsets &a, dim_t n) {
    return {a.src * n, a.diff_dst * n, a.result * n, a.extra * n, a.workspace * n};
}

static constexpr bool operator==(const Offsets &a, const Offsets &b) {
    return a.src == b.src && a.diff_dst == b.diff_dst && a.result == b.result &&
           a.extra == b.extra && a.workspace == b.workspace;
}

static constexpr Offsets contiguous(dim_t n) { return {n, n, n, n, n}; }

}  // namespace bnorm::impl
