#include "stream_loop.hpp"

#include <bnorm.h>

#include <cstdint>

#ifdef _OPENMP
#include <omp.h>
#endif

// The loop gets the same vectors as its rivals.
#if defined(__x86_64__) && defined(__linux__)
#define ON_WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define ON_WIDEST_VECTORS
#endif

namespace bench {

// `second` may be null. The arithmetic keeps the compiler from calling memcpy.
ON_WIDEST_VECTORS void stream_words(const uint32_t *first, const uint32_t *second, uint32_t *out,
                                    size_t begin, size_t end) {
    if (second == nullptr) {
        for (size_t i = begin; i < end; ++i) out[i] = first[i] ^ 1U;
    } else {
        for (size_t i = begin; i < end; ++i) out[i] = first[i] ^ (second[i] & 1U);
    }
}

int thread_count() {
#ifdef _OPENMP
    return omp_get_max_threads();
#else
    return 1;
#endif
}

Contender make_stream_loop(Pass pass, const Buffers &buffers, size_t bytes) {
    const auto *src = static_cast<const uint32_t *>(buffers.at(BNORM_ARG_SRC));
    const auto *diff_dst = pass == Pass::backward
                               ? static_cast<const uint32_t *>(buffers.at(BNORM_ARG_DIFF_DST))
                               : nullptr;
    auto *out = static_cast<uint32_t *>(buffers.at(BNORM_ARG_DST));
    const size_t words = bytes / sizeof(uint32_t);
    const size_t parts = thread_count();
    const auto border = [=](size_t part) {
        return part == parts ? words : words / parts / 16 * 16 * part;
    };
    return {"stream", [=] {
#ifdef _OPENMP
#pragma omp parallel for schedule(static)
#endif
                for (size_t part = 0; part < parts; ++part) {
                    stream_words(src, diff_dst, out, border(part), border(part + 1));
                }
            }};
}

}  // namespace bench
