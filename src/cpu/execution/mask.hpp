// The positions that an execution's mask leaves in, as bits that are quick to count and to search.
#pragma once

#include <cstdint>

#include "common/norm/problem.hpp"
#include "cpu/platform/scratch.hpp"

namespace bnorm::impl::cpu {

// Those of one channel.
class ValidPositions {
public:
    static constexpr dim_t word_bits = 64;

    struct Word {
        uint64_t bits;
        dim_t valid_before;
        int changes;  // From one of its bits to the next.
    };

    enum class Kind { valid, masked, mixed };

    // With null `words`, all are valid. There is a word for the position after the last.
    explicit ValidPositions(const Word *words = nullptr) : words_(words) {}

    dim_t count(Range positions) const {
        return words_ ? count_before(positions.end) - count_before(positions.begin)
                      : length(positions);
    }

    // The end of the first `wanted` valid ones among some positions, or else the end of those.
    dim_t end_of_first(dim_t wanted, Range positions) const;

    // Calls `visit(stretch, kind)` in order. A word with more than `most_changes` is mixed.
    template <class Visit>
    void for_each_stretch(Range positions, int most_changes, const Visit &visit) const {
        for (Range stretch{0, positions.begin}; stretch.end < positions.end;) {
            stretch.begin = stretch.end;
            const Kind kind = kind_at(stretch.begin, most_changes);
            do stretch.end = smaller(next_cut(stretch.end, kind), positions.end);
            while (stretch.end < positions.end && kind_at(stretch.end, most_changes) == kind);
            visit(stretch, kind);
        }
    }

private:
    dim_t count_before(dim_t position) const;

    Kind kind_at(uint64_t position, int most_changes) const {
        const Word &word = words_[position / word_bits];
        if (word.changes > most_changes) return Kind::mixed;
        return (word.bits >> position % word_bits & 1) != 0 ? Kind::valid : Kind::masked;
    }

    // The next position of another kind, or the start of the next word.
    dim_t next_cut(uint64_t position, Kind kind) const {
        const uint64_t bits = words_[position / word_bits].bits;
        const uint64_t others = (kind == Kind::valid ? ~bits : bits) >> position % word_bits;
        const bool fills_word = kind == Kind::mixed || others == 0;
        return static_cast<dim_t>(fills_word ? (position | (word_bits - 1)) + 1
                                             : position + __builtin_ctzll(others));
    }

    const Word *words_;
};

// Those of all channels. The channels of a sample have the same ones.
class Mask {
public:
    // It reads the mask if the problem has one.
    Mask(const Problem &problem, const Arguments &args);

    static void prepare(const Problem &problem, int threads);

    ValidPositions of(dim_t channel) const {
        return ValidPositions(words_ ? words_ + channel / alike_ * words_for_each_ : nullptr);
    }

    // Calls `visit(channels, valid)` for each part of a block whose channels are alike.
    template <class Visit>
    void for_each_sample(Range block, const Visit &visit) const {
        if (alike_ == all_channels) return visit(block, ValidPositions(words_));
        for (Range part{0, block.begin}; part.end < block.end;) {
            part = {part.end, smaller(round_up(part.end + 1, alike_), block.end)};
            visit(part, of(part.begin));
        }
    }

private:
    static constexpr dim_t all_channels = INT64_MAX;

    void read(const Problem &problem, dim_t positions, const uint8_t *mask,
              ValidPositions::Word *words) const;

    dim_t alike_ = all_channels;
    dim_t samples_ = 1;
    dim_t words_for_each_ = 0;
    std::optional<Scratch> memory_;
    ValidPositions::Word *words_ = nullptr;
};

// Whether a problem has a mask that differs from sample to sample.
inline bool masks_each_sample(const Problem &problem) {
    return (problem.mask.axes & problem.space.kept).any();
}

}  // namespace bnorm::impl::cpu
