#include "cpu/execution/mask.hpp"

#include <algorithm>
#include <cstring>

namespace bnorm::impl::cpu {
namespace {

using Word = ValidPositions::Word;
constexpr dim_t word_bits = ValidPositions::word_bits;

int count_bits(uint64_t bits) {
    // Baseline code has no instruction for it, and most words are all alike.
    return bits == 0 ? 0 : ~bits == 0 ? word_bits : __builtin_popcountll(bits);
}

// A bit for each of eight bytes that is not zero.
uint64_t nonzero_bytes(const uint8_t *from) {
    constexpr uint64_t low = 0x7f7f7f7f7f7f7f7f;
    uint64_t bytes = 0;
    std::memcpy(&bytes, from, sizeof bytes);
    return ((((bytes & low) + low) | bytes) & ~low) * 0x0002040810204081 >> 56;
}

// For up to a word of elements.
uint64_t nonzero_elements(const uint8_t *from, dim_t stride, dim_t count) {
    uint64_t bits = 0;
    dim_t i = 0;
    for (; stride == 1 && i + 8 <= count; i += 8) bits |= nonzero_bytes(from + i) << i;
    for (; i < count; ++i) bits |= uint64_t{from[i * stride] != 0} << i;
    return bits;
}

}  // namespace

dim_t ValidPositions::count_before(dim_t position) const {
    const Word &word = words_[position / word_bits];
    return word.valid_before + count_bits(word.bits & ((uint64_t{1} << position % word_bits) - 1));
}

dim_t ValidPositions::end_of_first(dim_t wanted, Range positions) const {
    if (wanted >= count(positions)) return positions.end;
    if (words_ == nullptr) return positions.begin + wanted;
    wanted += count_before(positions.begin);
    const Word *last =
        std::partition_point(words_ + positions.begin / word_bits,
                             words_ + positions.end / word_bits + 1,
                             [&](const Word &w) { return w.valid_before < wanted; }) -
        1;
    uint64_t bits = last->bits;
    for (dim_t passed = last->valid_before + 1; passed < wanted; ++passed) bits &= bits - 1;
    return (last - words_) * word_bits + __builtin_ctzll(bits) + 1;
}

Mask::Mask(const Problem &problem, const Arguments &args) {
    if (!problem.mask) return;
    const Extent extent = problem.extent_in(args);
    if (masks_each_sample(problem)) {
        alike_ = problem.space.groups.sample_channels;
        samples_ = extent.channels / alike_;
    }
    words_for_each_ = extent.positions / word_bits + 1;
    const dim_t bytes = samples_ * words_for_each_ * dim_t{sizeof(Word)};
    words_ = reinterpret_cast<Word *>(memory_.emplace(bytes).data());
    for (dim_t sample = 0; sample < samples_; ++sample) {
        dim_t offset = 0;
        if (sample > 0)
            problem.space.channels.offsets(*problem.mask.layout,
                                           {sample * alike_, sample * alike_ + 1}, &offset);
        read(problem, extent.positions, host_data<const uint8_t>(problem.mask.in(args)) + offset,
             words_ + sample * words_for_each_);
    }
}

void Mask::prepare(const Problem &problem, int threads) {
    const ThreadMemory for_threads(threads);
    if (problem.mask) const ThreadMemory for_mask(1);
}

void Mask::read(const Problem &problem, dim_t positions, const uint8_t *mask, Word *words) const {
    std::fill_n(words, words_for_each_, Word{});
    const auto add = [&](Range numbers, dim_t offset, dim_t stride) {
        for (dim_t next = numbers.begin, count = 0; next < numbers.end; next += count) {
            count = smaller(word_bits - next % word_bits, numbers.end - next);
            words[next / word_bits].bits |=
                nonzero_elements(mask + offset + (next - numbers.begin) * stride, stride, count)
                << next % word_bits;
        }
    };
    if (positions > 0)
        problem.space.positions.for_each_stretch(*problem.mask.layout, {0, positions}, add);

    dim_t valid = 0;
    for (Word *word = words; word < words + words_for_each_; ++word) {
        word->valid_before = valid;
        word->changes = count_bits((word->bits ^ word->bits >> 1) << 1);
        valid += count_bits(word->bits);
    }
}

}  // namespace bnorm::impl::cpu
