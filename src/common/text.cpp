#include "common/text.hpp"

#include <array>
#include <charconv>
#include <string_view>

#include "bnorm.h"
#include "common/argument_ids.hpp"
#include "common/memory_desc.hpp"

namespace bnorm::impl {
namespace {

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
    text += concat("BNORM_ARG_", argument_ids[slot_of(name.id)].name);
}

void append(std::string &text, FlagLetters letters) {
    // By bit. The first six are benchdnn's.
    constexpr std::string_view by_bit = "GCHRAM..........PIUBF";
    for (size_t bit = 0; bit < by_bit.size(); ++bit) {
        if ((letters.flags >> bit & 1U) != 0) text += by_bit[bit];
    }
    if (letters.flags == 0) text += "none";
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
