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

// The vector that starts at element `first` of a pack. Lanes that do not exist are zero.
template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> load_vector(Tag tag, const T *pack, int first, Whole /*count*/) {
    return hn::LoadU(tag, pack + first);
}

template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> load_vector(Tag tag, const T *pack, int first, int count) {
    const int present = count - first;
    if (present <= 0) return hn::Zero(tag);
    const T *from = pack + first;
    if (present >= lanes_of(tag)) return hn::LoadU(tag, from);
#if BNORM_HAS_MASKED_ACCESS
    return hn::MaskedLoad(hn::FirstN(tag, present), tag, from);
#elif BNORM_HAS_AVX2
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
    const int present = count - first;
    if (present <= 0) return;
    T *to = pack + first;
    if (present >= lanes_of(tag)) return store_vector(value, tag, pack, first, Whole(), streaming);
#if BNORM_HAS_MASKED_ACCESS
    hn::BlendedStore(value, hn::FirstN(tag, present), tag, to);
#else
    // AVX2's masked store is microcoded on AMD cores before Zen 4.
    T staged[lanes_of(Tag())];
    hn::StoreU(value, tag, staged);
    copy_few<lanes_of(Tag())>(staged, to, present);
#endif
}

// In elements. It covers the latency of memory, and the start of a new page.
constexpr dim_t prefetch_distance = 512;

// Asks for a pack ahead of its use. The address may lie outside the tensor.
template <int most_bytes>
HWY_INLINE void prefetch_pack(const void *tensor, dim_t offset, dim_t element_bytes = most_bytes) {
    constexpr int cache_line = 64;
    const uintptr_t address = reinterpret_cast<uintptr_t>(tensor) + offset * element_bytes;
    unrolled<divide_up(lanes * most_bytes, cache_line)>([&](int k) {
        __builtin_prefetch(reinterpret_cast<const void *>(address + k * cache_line));
        // Or GCC finds that the function has no effect, and drops the call.
        __asm__ volatile("");
    });
}

// Makes streamed stores visible to other threads.
HWY_INLINE void finish_streaming() {
#if defined(__SSE2__)
    __builtin_ia32_sfence();
#endif
}

}  // namespace bnorm::impl::cpu::BNORM_TARGET
