// Copies that keep every bit: lines and transpositions. They use the compiler's own vectors, which
// are fast on the baseline too.
#include <cstddef>
#include <cstring>
#include <utility>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "cpu/kernels/tables.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {
namespace {

#if defined(__AVX512F__)
constexpr int widest = 64;
#elif defined(__AVX2__)
constexpr int widest = 32;
#else
constexpr int widest = 16;
#endif

template <class Word, int bytes>
struct VectorOf {
    // NOLINTNEXTLINE(modernize-use-using): GCC 12 drops the attribute.
    typedef Word Type __attribute__((vector_size(bytes)));
};

// Shuffles are cheapest within blocks of 16 bytes. So each block of a vector takes a square of its
// own, and the loads put together the blocks that a row of the result needs.
template <class Word, int bytes = widest>
class Transposer {
public:
    // The last square in each direction overlaps the one before.
    [[gnu::noinline]] static void transpose(const void *from, dim_t from_stride, void *to,
                                            dim_t to_stride, dim_t rows, dim_t columns) {
        const auto *source = static_cast<const Word *>(from);
        auto *target = static_cast<Word *>(to);
        if constexpr (bytes == widest) {
            if (move_thin<2>(source, from_stride, target, to_stride, rows, columns)) return;
        }
        if constexpr (height > side) {
            if (rows < height || columns < side)
                return Transposer<Word, bytes / 2>::transpose(from, from_stride, to, to_stride,
                                                              rows, columns);
        } else {
            if (rows < side || columns < side)
                return move_elements(source, from_stride, target, to_stride, rows, columns);
        }
        for (dim_t down = 0; down < rows; down += height) {
            const dim_t i = smaller(down, rows - height);
            for (dim_t across = 0; across < columns; across += side) {
                const dim_t j = smaller(across, columns - side);
                move_squares(source + i * from_stride + j, from_stride, target + j * to_stride + i,
                             to_stride);
            }
        }
    }

private:
    static constexpr int side = 16 / sizeof(Word);
    static constexpr int rounds = __builtin_ctz(side);
    static constexpr int height = bytes / sizeof(Word);
    using Vector = typename VectorOf<Word, bytes>::Type;

    // Each block comes from `stride` further on than the one before.
    [[gnu::always_inline]] static Vector load_blocks(const Word *from,
                                                     [[maybe_unused]] dim_t stride) {
#if defined(__AVX2__)
        [[maybe_unused]] const auto block = [&](int k) {
            return _mm_loadu_si128(reinterpret_cast<const __m128i *>(from + k * stride));
        };
        if constexpr (bytes == 32) return (Vector)_mm256_set_m128i(block(1), block(0));
#endif
#if defined(__AVX512F__)
        if constexpr (bytes == 64) {
            __m512i all = _mm512_maskz_broadcast_i32x4(0xffff, block(0));
            all = _mm512_mask_broadcast_i32x4(all, 0x00f0, block(1));
            all = _mm512_mask_broadcast_i32x4(all, 0x0f00, block(2));
            return (Vector)_mm512_mask_broadcast_i32x4(all, 0xf000, block(3));
        }
#endif
        Vector only;
        std::memcpy(&only, from, bytes);
        return only;
    }

    template <int first, size_t... lane>
    [[gnu::always_inline]] static Vector interleave(Vector a, Vector b,
                                                    std::index_sequence<lane...> /*lanes*/) {
#if defined(__clang__)
        return __builtin_shufflevector(
            a, b, (lane % 2 * height + lane / side * side + first + lane % side / 2)...);
#else
        return __builtin_shuffle(a, b,
                                 Vector{static_cast<Word>(lane % 2 * height + lane / side * side +
                                                          first + lane % side / 2)...});
#endif
    }

    // Interleaving the two halves of a square log2(side) times transposes it.
    [[gnu::always_inline]] static void move_squares(const Word *from, dim_t from_stride, Word *to,
                                                    dim_t to_stride) {
        constexpr std::make_index_sequence<height> lanes;
        Vector square[side];
#pragma GCC unroll 16
        for (int k = 0; k < side; ++k)
            square[k] = load_blocks(from + k * from_stride, side * from_stride);
#pragma GCC unroll 4
        for (int round = 0; round < rounds; ++round) {
            Vector next[side];
#pragma GCC unroll 8
            for (int k = 0; k < side / 2; ++k) {
                next[2 * k] = interleave<0>(square[k], square[k + side / 2], lanes);
                next[2 * k + 1] = interleave<side / 2>(square[k], square[k + side / 2], lanes);
            }
#pragma GCC unroll 16
            for (int k = 0; k < side; ++k) square[k] = next[k];
        }
#pragma GCC unroll 16
        for (int k = 0; k < side; ++k) std::memcpy(to + k * to_stride, &square[k], bytes);
    }

    // For a few dense columns that become rows, or the reverse, as the colours of pixels do. With
    // their number a constant, the compiler finds the shuffles.
    template <int few>
    static bool move_thin(const Word *from, dim_t from_stride, Word *to, dim_t to_stride,
                          dim_t rows, dim_t columns) {
        if constexpr (few > 4 || few >= side) {
            return false;
        } else {
            using Element [[gnu::may_alias, gnu::aligned(1)]] = Word;
            const Element *source = from;
            Element *target = to;
            // NOLINTNEXTLINE(bugprone-branch-clone): it does not look inside the loops.
            if (columns == few && from_stride == few) {
#pragma omp simd
                for (dim_t i = 0; i < rows; ++i) {
#pragma GCC unroll 4
                    for (int j = 0; j < few; ++j) target[j * to_stride + i] = source[i * few + j];
                }
            } else if (rows == few && to_stride == few) {
#pragma omp simd
                for (dim_t j = 0; j < columns; ++j) {
#pragma GCC unroll 4
                    for (int i = 0; i < few; ++i) target[j * few + i] = source[i * from_stride + j];
                }
            } else {
                return move_thin<few + 1>(from, from_stride, to, to_stride, rows, columns);
            }
            return true;
        }
    }

    // The longer side goes in the inner loop.
    static void move_elements(const Word *from, dim_t from_stride, Word *to, dim_t to_stride,
                              dim_t rows, dim_t columns) {
        const bool across = columns > rows;
        const dim_t longer = larger(rows, columns);
        const dim_t from_step = across ? 1 : from_stride;
        const dim_t to_step = across ? to_stride : 1;
        for (dim_t i = 0; i < smaller(rows, columns); ++i) {
            const Word *source = from + i * (across ? from_stride : 1);
            Word *target = to + i * (across ? 1 : to_stride);
#pragma GCC unroll 4
            for (dim_t j = 0; j < longer; ++j)
                std::memcpy(target + j * to_step, source + j * from_step, sizeof(Word));
        }
    }
};

// A call to memcpy would cost a short line more than its bytes. Moves of a fixed size cover it
// instead, the last of which may overlap the one before.
template <dim_t size>
void copy_in_moves_of(const std::byte *from, dim_t from_stride, std::byte *to, dim_t to_stride,
                      dim_t lines, dim_t bytes) {
    if constexpr (size > 1) {
        if (bytes < size)
            return copy_in_moves_of<size / 2>(from, from_stride, to, to_stride, lines, bytes);
    }
    const auto move = [](const std::byte *source, std::byte *target) {
        typename VectorOf<uint8_t, size>::Type value;
        std::memcpy(&value, source, size);
        std::memcpy(target, &value, size);
    };
    const dim_t last = bytes - size;
    if (last == 0) {
#pragma GCC unroll 4
        for (dim_t i = 0; i < lines; ++i) move(from + i * from_stride, to + i * to_stride);
    } else if (last <= size) {
#pragma GCC unroll 4
        for (dim_t i = 0; i < lines; ++i) {
            move(from + i * from_stride, to + i * to_stride);
            move(from + i * from_stride + last, to + i * to_stride + last);
        }
    } else {
        for (dim_t i = 0; i < lines; ++i, from += from_stride, to += to_stride) {
            for (dim_t k = 0; k < last; k += size) move(from + k, to + k);
            move(from + last, to + last);
        }
    }
}

void copy_lines(const void *from, dim_t from_stride, void *to, dim_t to_stride, dim_t lines,
                dim_t bytes) {
    constexpr dim_t longest_short_line = 1024;
    const auto *source = static_cast<const std::byte *>(from);
    auto *target = static_cast<std::byte *>(to);
    if (from_stride == bytes && to_stride == bytes) {
        std::memmove(to, from, lines * bytes);
    } else if (bytes <= longest_short_line) {
        copy_in_moves_of<widest>(source, from_stride, target, to_stride, lines, bytes);
    } else {
        for (dim_t i = 0; i < lines; ++i)
            std::memmove(target + i * to_stride, source + i * from_stride, bytes);
    }
}

Transposition transposition_for(dim_t element_bytes) {
    switch (element_bytes) {
        case 1: return Transposer<uint8_t>::transpose;
        case 2: return Transposer<uint16_t>::transpose;
        case 4: return Transposer<uint32_t>::transpose;
        case 8: return Transposer<uint64_t>::transpose;
        default: return nullptr;
    }
}

}  // namespace

const CopyKernels copy_kernels{copy_lines, transposition_for};

}  // namespace bnorm::impl::cpu::BNORM_TARGET
