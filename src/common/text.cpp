#include "common/text.hpp"

#include <array>
#include <charconv>

#include "bnorm.h"
#include "common/memory_desc.hpp"

namespace bnorm::impl {
namespace {

const char *name_of_argument(int id) {
    switch (id) {
        case BNORM_ARG_SRC: return "SRC";
        case BNORM_ARG_SRC_1: return "SRC_1";
        case BNORM_ARG_DST: return "DST";
        case BNORM_ARG_MEAN: return "MEAN";
        case BNORM_ARG_VARIANCE: return "VARIANCE";
        case BNORM_ARG_SCALE: return "SCALE";
        case BNORM_ARG_SHIFT: return "SHIFT";
        case BNORM_ARG_WORKSPACE: return "WORKSPACE";
        case BNORM_ARG_SCRATCHPAD: return "SCRATCHPAD";
        case BNORM_ARG_DIFF_SRC: return "DIFF_SRC";
        case BNORM_ARG_DIFF_SRC_1: return "DIFF_SRC_1";
        case BNORM_ARG_DIFF_DST: return "DIFF_DST";
        case BNORM_ARG_DIFF_SCALE: return "DIFF_SCALE";
        case BNORM_ARG_DIFF_SHIFT: return "DIFF_SHIFT";
        default: return "UNDEF";
    }
}

// The names of values that the API does not define all start with "unknown".
void append_enumerator(std::string &text, const std::string &name, int value) {
    text += name.rfind("unknown", 0) == 0 ? std::to_string(value) : name;
}

}  // namespace

void append(std::string &text, double value) {
    std::array<char, 32> digits{};
    char *first = digits.data();
    const auto end =
        std::to_chars(first, first + digits.size(), value, std::chars_format::general, 6);
    text.append(first, end.ptr);
}

void append(std::string &text, Sizes sizes) {
    for (int i = 0; i < sizes.count; ++i) {
        if (i > 0) text += 'x';
        text += sizes.values[i] == BNORM_RUNTIME_DIM_VAL ? "?" : std::to_string(sizes.values[i]);
    }
}

void append(std::string &text, ArgumentName name) {
    text += concat("BNORM_ARG_", name_of_argument(name.id));
}

void append(std::string &text, bnorm_data_type_t type) {
    append_enumerator(text, bnorm_dt2str(type), type);
}

void append(std::string &text, bnorm_prop_kind_t pass) {
    append_enumerator(text, bnorm_prop_kind2str(pass), pass);
}

void append(std::string &text, const MemoryDesc &md) {
    if (md.ndims == 0) {
        text += "the zero descriptor";
        return;
    }
    text += concat(md.type, " ", md.sizes());
    if (md.kind == bnorm_format_kind_any) {
        text += " any";
        return;
    }
    text += concat(" strides ", Sizes{md.strides, md.ndims});
    for (int i = 0; i < md.nblocks; ++i) {
        text += concat(" block ", md.block_sizes[i], " on axis ", md.block_axes[i]);
    }
    if (md.offset != 0) text += concat(" offset ", md.offset);
}

}  // namespace bnorm::impl
