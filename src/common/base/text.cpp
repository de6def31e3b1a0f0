#include "common/base/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>

#include "common/base/names.hpp"

namespace bnorm::impl {
namespace {

void append_enumerator(std::string &text, const std::string &name, int value) {
    text += name.rfind("unknown", 0) == 0 ? std::to_string(value) : name;
}

}  // namespace

bool same_but_for_case(std::string_view a, std::string_view b) {
    const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
    return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                      [&](char x, char y) { return lower(x) == lower(y); });
}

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

void append(std::string &text, FlagLetters letters) {
    // By bit. The first six are benchdnn's.
    constexpr std::string_view by_bit = "GCHRAM..........PIUBFOX";
    for (size_t bit = 0; bit < by_bit.size(); ++bit) {
        if ((letters.flags >> bit & 1U) != 0) text += by_bit[bit];
    }
    if (letters.flags == 0) text += "none";
}

void append(std::string &text, bnorm_data_type_t type) {
    append_enumerator(text, name_of(type), type);
}

void append(std::string &text, bnorm_prop_kind_t pass) {
    append_enumerator(text, name_of(pass), pass);
}

}  // namespace bnorm::impl
