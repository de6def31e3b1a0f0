// The arguments that some primitive takes.
#pragma once

#include <iterator>

#include "bnorm_types.h"

namespace bnorm::impl {

struct ArgumentId {
    int id;
    const char *name;
};

// clang-format off
#define BNORM_ID(name) {BNORM_ARG_##name, #name}
inline constexpr ArgumentId argument_ids[] = {
    BNORM_ID(UNDEF), BNORM_ID(SRC), BNORM_ID(SRC_1), BNORM_ID(DST), BNORM_ID(WEIGHTS),
    BNORM_ID(BIAS), BNORM_ID(MEAN), BNORM_ID(VARIANCE), BNORM_ID(SCALE), BNORM_ID(SHIFT),
    BNORM_ID(WORKSPACE), BNORM_ID(SCRATCHPAD), BNORM_ID(DIFF_SRC), BNORM_ID(DIFF_SRC_1),
    BNORM_ID(DIFF_DST), BNORM_ID(DIFF_SCALE), BNORM_ID(DIFF_SHIFT), BNORM_ID(INV_STD),
    BNORM_ID(RUNNING_MEAN), BNORM_ID(RUNNING_VARIANCE), BNORM_ID(BATCH_WEIGHT), BNORM_ID(MOMENTS),
    BNORM_ID(SHARD_MOMENTS), BNORM_ID(GRADIENT_SUMS), BNORM_ID(FOLDED_WEIGHTS),
    BNORM_ID(FOLDED_BIAS),
};
#undef BNORM_ID
// clang-format on

constexpr int argument_slots = static_cast<int>(std::size(argument_ids));

// The place of an argument in that list, or 0. Unrolled, it costs nothing for a constant.
[[gnu::always_inline]] constexpr int slot_of(int id) {
#pragma GCC unroll 32
    for (int slot = 1; slot < argument_slots; ++slot) {
        if (argument_ids[slot].id == id) return slot;
    }
    return 0;
}

}  // namespace bnorm::impl
