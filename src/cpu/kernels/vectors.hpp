// How the channel kernels read and write a batch of a vector, of any float type and in any order.
#pragma once

#include <cstring>

#include "cpu/kernels/tables.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

template <class Real>
constexpr bnorm_data_type_t type_of = sizeof(Real) == sizeof(double) ? bnorm_f64 : bnorm_f32;

template <class Real>
const StageKernels &stages_in() {
    return type_of<Real> == bnorm_f64 ? stages.f64 : stages.f32;
}

// Copies element `from_offsets[i]` to `to_offsets[i]`. Either may be null, for i itself.
[[gnu::noinline]] inline void copy_elements(Array from, const dim_t *from_offsets, void *to,
                                            const dim_t *to_offsets, dim_t count) {
    const auto copy = [&](auto word) {
        for (dim_t i = 0; sizeof word == size_of(from.type) && i < count; ++i) {
            std::memcpy(
                static_cast<decltype(word) *>(to) + (to_offsets ? to_offsets[i] : i),
                static_cast<decltype(word) *>(from.data) + (from_offsets ? from_offsets[i] : i),
                sizeof word);
        }
    };
    copy(uint16_t{});
    copy(uint32_t{});
    copy(uint64_t{});
}

template <class Real>
[[gnu::noinline]] void read(Array from, const Indices &at, double otherwise, void *values) {
    if (from.data == nullptr) {
        const dim_t count = at.count;
#pragma omp simd
        for (dim_t i = 0; i < count; ++i)
            static_cast<Real *>(values)[i] = static_cast<Real>(otherwise);
        return;
    }
    Real gathered[channel_batch];
    if (at.offsets) copy_elements(from, at.offsets, gathered, nullptr, at.count);
    stages_in<Real>().load_of(from.type)(at.offsets ? gathered : (from + at.first).data, values,
                                         at.count);
}

template <class Real>
[[gnu::noinline]] void write(const void *values, Array to, const Indices &at) {
    Real converted[channel_batch];
    stages_in<Real>().store_of(to.type)(values, at.offsets ? converted : (to + at.first).data,
                                        at.count, false);
    if (at.offsets) copy_elements({converted, to.type}, nullptr, to.data, at.offsets, at.count);
}

// The elements themselves if they can be used as they lie, or else null.
template <class Real>
Real *in_place(Array array, const Indices &at) {
    const bool usable = array.data && !at.offsets && array.type == type_of<Real>;
    return usable ? static_cast<Real *>(array.data) + at.first : nullptr;
}

template <class Real>
class Input {
public:
    Input(Array array, const Indices &at, double otherwise = 0)
        : values_(in_place<Real>(array, at)) {
        if (values_ != nullptr) return;
        read<Real>(array, at, otherwise, copy_);
        values_ = copy_;
    }

    double operator[](dim_t i) const { return values_[i]; }

private:
    const Real *values_;
    Real copy_[channel_batch];
};

// Writes `value(i)` to each element, if the output is wanted.
template <class Real, class Value>
void output(Array array, const Indices &at, const Value &value) {
    if (array.data == nullptr) return;
    Real copy[channel_batch];
    Real *direct = in_place<Real>(array, at);
    Real *to = direct ? direct : copy;
    const dim_t count = at.count;
#pragma omp simd
    for (dim_t i = 0; i < count; ++i) to[i] = static_cast<Real>(value(i));
    if (direct == nullptr) write<Real>(copy, array, at);
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
