#include "stream_loop.hpp"

#include <bnorm.h>

#include <cstdint>

#ifdef _OPENMP
#include <omp.h>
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

ON_WIDEST_VECTORS void stream_twice(const uint32_t *src, uint32_t *sum, uint32_t *out, size_t begin,
                                    size_t end) {
    for (size_t i = begin; i < end; ++i) out[i] = sum[i] ^= src[i] & 1U;
}

int thread_count() {
#ifdef _OPENMP
    return omp_get_max_threads();
#else
    return 1;
#endif
}

namespace {

// Each thread calls `loop(begin, end)` on its own words.
template <class Loop>
Contender on_all_threads(size_t bytes, Loop loop) {
    const size_t words = bytes / sizeof(uint32_t);
    const size_t parts = thread_count();
    const auto border = [=](size_t part) {
        return part == parts ? words : words / parts / 16 * 16 * part;
    };
    return {"stream", [=] {
#ifdef _OPENMP
#pragma omp parallel for schedule(static)
#endif
                for (size_t part = 0; part < parts; ++part) loop(border(part), border(part + 1));
            }};
}

uint32_t *words_of(const Buffers &buffers, int id) {
    return static_cast<uint32_t *>(buffers.at(id));
}

}  // namespace

Contender make_stream_loop(Pass pass, const Buffers &buffers, size_t bytes) {
    const uint32_t *src = words_of(buffers, BNORM_ARG_SRC);
    const uint32_t *diff_dst =
        pass == Pass::backward ? words_of(buffers, BNORM_ARG_DIFF_DST) : nullptr;
    uint32_t *out = words_of(buffers, BNORM_ARG_DST);
    return on_all_threads(
        bytes, [=](size_t begin, size_t end) { stream_words(src, diff_dst, out, begin, end); });
}

Contender make_double_stream_loop(const Buffers &buffers, size_t bytes) {
    const uint32_t *src = words_of(buffers, BNORM_ARG_SRC);
    uint32_t *sum = words_of(buffers, BNORM_ARG_SRC_1);
    uint32_t *out = words_of(buffers, BNORM_ARG_DST);
    return on_all_threads(
        bytes, [=](size_t begin, size_t end) { stream_twice(src, sum, out, begin, end); });
}

}  // namespace bench
