// The arguments that some primitive takes.
#pragma once

#include <iterator>
#include <string>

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
    BNORM_ID(FOLDED_BIAS), BNORM_ID(SRC_2), BNORM_ID(RESIDUAL), BNORM_ID(SUM),
    BNORM_ID(DIFF_SUM), BNORM_ID(ROW_SCALES), BNORM_ID(MASK),
};
#undef BNORM_ID
// clang-format on

// Those have slots of their own. An operation deals out the others to its attributes' arguments.
constexpr int fixed_slots = static_cast<int>(std::size(argument_ids));
constexpr int attribute_slots = 12;
constexpr int argument_slots = fixed_slots + attribute_slots;

// Our own arguments are numbered from BNORM_ARG_INV_STD on.
constexpr bool is_for_attribute(int id) {
    return id >= BNORM_ARG_ATTR_SCALES && id < BNORM_ARG_INV_STD;
}

// The place of an argument in that list, or 0. Unrolled, it costs nothing for a constant.
[[gnu::always_inline]] constexpr int slot_of(int id) {
#pragma GCC unroll 64
    for (int slot = 1; slot < fixed_slots; ++slot) {
        if (argument_ids[slot].id == id) return slot;
    }
    return 0;
}

// Prints as the name of a BNORM_ARG_* value.
struct ArgumentName {
    int id;
};

inline void append(std::string &text, ArgumentName name) {
    int id = name.id;
    if (is_for_attribute(id)) {
        const int post_op = id / BNORM_ARG_ATTR_MULTIPLE_POST_OP_BASE - 1;
        text += "BNORM_ARG_ATTR_";
        text += post_op >= 0 ? "MULTIPLE_POST_OP(" + std::to_string(post_op) + ") | "
                : (id & BNORM_ARG_ATTR_SCALES) != 0 ? "SCALES | "
                                                    : "ZERO_POINTS | ";
        id %= BNORM_ARG_ATTR_SCALES;
    }
    text += std::string("BNORM_ARG_") + argument_ids[slot_of(id)].name;
}

}  // namespace bnorm::impl
