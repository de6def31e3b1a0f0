// Loads and stores of one vector that touch no byte past the end of a row.
#pragma once

#include <cstring>

#include "cpu/simd/pack.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

// Lower target numbers are wider. The compiler's own macros would also follow a user's -march.
#define BNORM_HAS_AVX2 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) || defined(__ARM_FEATURE_SVE)
#define BNORM_HAS_MASKED_ACCESS 1
#else
#define BNORM_HAS_MASKED_ACCESS 0
#endif

// Highway's own count is not a constant on SVE.
template <class Tag>
constexpr int lanes_of(Tag /*tag*/) {
    using Element = hn::TFromD<Tag>;
    return hwy::IsSame<Tag, TagOf<Element>>() ? vector_lanes<Element> : vector_lanes<float>;
}

// Copies fewer than `limit` elements, in moves of fixed sizes: a call to memcpy would spill every
// register.
template <int limit, class T>
HWY_INLINE void copy_few(const T *from, T *to, int count) {
    unrolled<5>([&](int k) {
        const int piece = 16 >> k;
        if (piece >= limit || (count & piece) == 0) return;
        std::memcpy(to, from, piece * sizeof(T));
        from += piece;
        to += piece;
    });
}

// The lanes that exist, of the vector that starts at element `first` of a pack.
template <class Tag>
HWY_INLINE hn::Mask<Tag> present_lanes(Tag tag, int first, int count) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    (void)tag;
    return {static_cast<typename hn::Mask<Tag>::Raw>(_bzhi_u32(~0U, count) >> first)};
#else
    return hn::FirstN(tag, count > first ? count - first : 0);
#endif
}

// The vector that starts at element `first` of a pack. Lanes that do not exist are zero.
template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> load_vector(Tag tag, const T *pack, int first, Whole /*count*/) {
    return hn::LoadU(tag, pack + first);
}

template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> load_vector(Tag tag, const T *pack, int first, int count) {
    const T *from = pack + first;
#if BNORM_HAS_MASKED_ACCESS
    return hn::MaskedLoad(present_lanes(tag, first, count), tag, from);
#else
    const int present = count - first;
    if (present <= 0) return hn::Zero(tag);
    if (present >= lanes_of(tag)) return hn::LoadU(tag, from);
#if BNORM_HAS_AVX2
    // AVX2 masks only 32-bit lanes, so an odd 16-bit element comes in on its own.
    const hn::Repartition<uint32_t, Tag> words;
    const auto in_words = hn::FirstN(words, present * sizeof(T) / sizeof(uint32_t));
    const auto loaded =
        hn::BitCast(tag, hn::MaskedLoad(in_words, words, reinterpret_cast<const uint32_t *>(from)));
    if (sizeof(T) >= sizeof(uint32_t) || present % 2 == 0) return loaded;
    const auto last = hn::IfThenElseZero(hn::FirstN(tag, present), hn::Set(tag, from[present - 1]));
    return hn::IfThenElse(hn::FirstN(tag, present - 1), loaded, last);
#else
    T staged[lanes_of(Tag())] = {};
    copy_few<lanes_of(Tag())>(from, staged, present);
    return hn::LoadU(tag, staged);
#endif
#endif
}

// Whether an address is aligned for streaming, and so is each one a multiple of `stride_bytes` on.
HWY_INLINE bool is_on_vectors(const void *address, uintptr_t stride_bytes = 0) {
    return (reinterpret_cast<uintptr_t>(address) | stride_bytes) % vector_bytes == 0;
}

// Stores the vector that starts at element `first` of a pack. `streaming` goes around the cache,
// and needs an aligned pack.
template <class Tag, class T>
HWY_INLINE void store_vector(hn::Vec<Tag> value, Tag tag, T *pack, int first, Whole /*count*/,
                             bool streaming) {
    if (streaming) {
        hn::Stream(value, tag, pack + first);
    } else {
        hn::StoreU(value, tag, pack + first);
    }
}

template <class Tag, class T>
HWY_INLINE void store_vector(hn::Vec<Tag> value, Tag tag, T *pack, int first, int count,
                             bool streaming) {
    T *to = pack + first;
    const int present = count - first;
    // A plain store would have to read a cache line, and even one that was just streamed to.
    if (present >= lanes_of(tag) && (streaming || !BNORM_HAS_MASKED_ACCESS))
        return store_vector(value, tag, pack, first, Whole(), streaming);
#if BNORM_HAS_MASKED_ACCESS
    hn::BlendedStore(value, present_lanes(tag, first, count), tag, to);
#else
    if (present <= 0) return;
    // AVX2's masked store is microcoded on AMD cores before Zen 4.
    T staged[lanes_of(Tag())];
    hn::StoreU(value, tag, staged);
    copy_few<lanes_of(Tag())>(staged, to, present);
#endif
}

// In elements. It covers the latency of memory, and the start of a new page.
constexpr dim_t prefetch_distance = 512;

// Asks for a pack ahead of its use. The address may lie outside the tensor.
template <class Element>
HWY_INLINE void prefetch_pack(const Element *tensor, dim_t offset) {
    constexpr int cache_line = 64;
    const uintptr_t address = reinterpret_cast<uintptr_t>(tensor) + offset * sizeof(Element);
    unrolled<divide_up(lanes * sizeof(Element), cache_line)>([&](int k) {
        __builtin_prefetch(reinterpret_cast<const void *>(address + k * cache_line));
        // Or GCC finds that the function has no effect, and drops the call.
        __asm__ volatile("");
    });
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
