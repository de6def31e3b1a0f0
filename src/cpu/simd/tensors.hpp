// How kernels reach a tensor: in a format that they were built for, or in one that they look up.
#pragma once

#include "cpu/kernels/interface.hpp"
#include "cpu/simd/formats.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

template <class Format>
class Uniform {
public:
    using Real = typename Format::Real;
    static constexpr Order order = Format::order;
    static constexpr bool is_uniform = true;

    explicit Uniform(Array array) : data_(static_cast<Element *>(array.data)) {}
    explicit operator bool() const { return data_ != nullptr; }

    template <class Count>
    Pack<Real> load(dim_t at, Count count) const {
        return Format::load(data_ + at, count);
    }

    template <class Count>
    void store(const Pack<Real> &pack, dim_t at, Count count, bool streaming) const {
        Format::store(pack, data_ + at, count, streaming);
    }

    void prefetch(dim_t at) const { prefetch_pack<sizeof(Element)>(data_, at); }

private:
    using Element = typename Format::Element;

    Element *data_;
};

// Tests the type for each pack, which the branch predictor makes cheap. One kernel so serves every
// combination of types.
template <class Arithmetic>
class Mixed {
public:
    using Real = Arithmetic;
    static constexpr Order order = Order::linear;
    static constexpr bool is_uniform = false;

    explicit Mixed(Array array) : array_(array), element_bytes_(bytes_of(array.type)) {}
    explicit operator bool() const { return array_.data != nullptr; }

    template <class Count>
    Pack<Real> load(dim_t at, Count count) const {
        if (is_native()) return Uniform<Native<Real>>(array_).load(at, count);
        if constexpr (hwy::IsSame<Real, float>() && hwy::IsSame<Count, Whole>()) {
            return load_narrow(array_, at, count);
        } else {
            Real values[lanes];
            widen(array_, at, count, values);
            return Native<Real>::load(values, Whole());
        }
    }

    template <class Count>
    void store(const Pack<Real> &pack, dim_t at, Count count, bool streaming) const {
        if (is_native()) return Uniform<Native<Real>>(array_).store(pack, at, count, streaming);
        if constexpr (hwy::IsSame<Real, float>() && hwy::IsSame<Count, Whole>()) {
            store_narrow(pack, array_, at, count, streaming);
        } else {
            Real values[lanes];
            Native<Real>::store(pack, values, Whole());
            narrow(values, array_, at, count, streaming);
        }
    }

    void prefetch(dim_t at) const { prefetch_pack<sizeof(Real)>(array_.data, at, element_bytes_); }

private:
    using LinearBf16 = Narrow<Bf16Conversion, Order::linear>;
    using LinearF16 = Narrow<F16Conversion, Order::linear>;

    bool is_native() const { return element_bytes_ == sizeof(Real); }

    template <class Count>
    static Pack<float> load_narrow(Array array, dim_t at, Count count) {
        if (array.type == bnorm_bf16) return Uniform<LinearBf16>(array).load(at, count);
        if (array.type == bnorm_f16) return Uniform<LinearF16>(array).load(at, count);
        return Uniform<S8>(array).load(at, count);
    }

    template <class Count>
    static void store_narrow(const Pack<float> &pack, Array array, dim_t at, Count count,
                             bool streaming) {
        if (array.type == bnorm_bf16)
            return Uniform<LinearBf16>(array).store(pack, at, count, streaming);
        if (array.type == bnorm_f16)
            return Uniform<LinearF16>(array).store(pack, at, count, streaming);
        Uniform<S8>(array).store(pack, at, count, streaming);
    }

    // Rounds so that a second rounding, to a narrower type, gives the nearest value.
    static float to_odd(Real value) {
        auto nearest = static_cast<float>(value);
        uint32_t bits = 0;
        std::memcpy(&bits, &nearest, sizeof bits);
        bits = (bits - (__builtin_fabs(nearest) > __builtin_fabs(value) ? 1 : 0)) |
               (nearest != value ? 1 : 0);
        std::memcpy(&nearest, &bits, sizeof bits);
        return nearest;
    }

    // The rarer cases go through f32 and memory, in functions that all kernels share.
    template <class Count>
    BNORM_KERNEL static void widen(Array array, dim_t at, Count count, Real *to) {
        float values[lanes];
        F32::store(array.type == bnorm_f32 ? Uniform<F32>(array).load(at, count)
                                           : load_narrow(array, at, count),
                   values, Whole());
        for (int i = 0; i < lanes; ++i) to[i] = values[i];
    }

    template <class Count>
    BNORM_KERNEL static void narrow(const Real *from, Array array, dim_t at, Count count,
                                    bool streaming) {
        float values[lanes];
        for (int i = 0; i < lanes; ++i)
            values[i] = array.type == bnorm_f32 ? static_cast<float>(from[i]) : to_odd(from[i]);
        const Pack<float> pack = F32::load(values, Whole());
        if (array.type == bnorm_f32) return Uniform<F32>(array).store(pack, at, count, streaming);
        store_narrow(pack, array, at, count, streaming);
    }

    Array array_;
    dim_t element_bytes_;
};

// Whether an element does, and all that are multiples of `strides` from it.
inline bool starts_on_vectors(Array array, dim_t first, dim_t strides) {
    const auto stride_bytes = static_cast<uintptr_t>(strides * bytes_of(array.type));
    return (reinterpret_cast<uintptr_t>((array + first).data) | stride_bytes) % vector_bytes == 0;
}

template <class Real>
Real *as(Array array) {
    return static_cast<Real *>(array.data);
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
