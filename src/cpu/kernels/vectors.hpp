// How the channel kernels read and write a batch of a vector, of any type and order.
#pragma once

#include "cpu/simd/tensors.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// Calls `copy` with an unsigned integer as large as an element.
template <class Copy>
void with_word_for(bnorm_data_type_t type, const Copy &copy) {
    if (bytes_of(type) == 2) return copy(uint16_t{});
    if (bytes_of(type) == 4) return copy(uint32_t{});
    copy(uint64_t{});
}

// `to` has room for whole packs.
template <class Real>
BNORM_KERNEL void read(Array from, const Indices &at, double otherwise, Array to) {
    if (from.data == nullptr) {
        for (dim_t i = 0; i < at.count; ++i) as<Real>(to)[i] = static_cast<Real>(otherwise);
        return;
    }
    alignas(64) char gathered[channel_batch * sizeof(Real)];
    if (at.offsets) {
        with_word_for(from.type, [&](auto word) {
            for (dim_t i = 0; i < at.count; ++i) {
                std::memcpy(gathered + i * sizeof word,
                            as<char>(from) + at.offsets[i] * sizeof word, sizeof word);
            }
        });
    }
    const Mixed<Real> source(at.offsets ? Array{gathered, from.type} : from + at.first);
    for_each_pack(at.count, [&](dim_t i, auto count) {
        Native<Real>::store(source.load(i, count), as<Real>(to) + i, Whole());
    });
}

template <class Real>
BNORM_KERNEL void write(const Real *values, Array to, const Indices &at) {
    alignas(64) char converted[channel_batch * sizeof(Real)];
    const Mixed<Real> target(at.offsets ? Array{converted, to.type} : to + at.first);
    for_each_pack(at.count, [&](dim_t i, auto count) {
        target.store(Native<Real>::load(values + i, count), i, count, false);
    });
    if (at.offsets == nullptr) return;
    with_word_for(to.type, [&](auto word) {
        for (dim_t i = 0; i < at.count; ++i) {
            std::memcpy(as<char>(to) + at.offsets[i] * sizeof word, converted + i * sizeof word,
                        sizeof word);
        }
    });
}

// The elements themselves if they can be used as they lie, or else null.
template <class Real>
Real *in_place(Array array, const Indices &at) {
    const bool usable = array.data && !at.offsets && bytes_of(array.type) == sizeof(Real);
    return usable ? as<Real>(array) + at.first : nullptr;
}

template <class Real>
class Input {
public:
    Input(Array array, const Indices &at, double otherwise = 0)
        : values_(in_place<Real>(array, at)) {
        if (values_ != nullptr) return;
        read<Real>(array, at, otherwise, {copy_, array.type});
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
    if (direct == nullptr) write(copy, array, at);
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
