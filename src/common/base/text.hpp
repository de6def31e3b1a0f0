// Message text from strings, numbers and the API's enumerations, the same in every locale.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "bnorm_types.h"

// It is defined with the descriptors, and serves those who only have a handle too.
void append(std::string &text, const bnorm_memory_desc &md);

namespace bnorm::impl {

// Prints as 2x3x4.
struct Sizes {
    const bnorm_dim_t *values;
    int count;
};

// Prints as a letter for each normalization flag.
struct FlagLetters {
    unsigned flags;
};

inline void append(std::string &text, const char *piece) { text += piece; }
inline void append(std::string &text, const std::string &piece) { text += piece; }
void append(std::string &text, double value);
void append(std::string &text, Sizes sizes);
void append(std::string &text, FlagLetters letters);
void append(std::string &text, bnorm_data_type_t type);
void append(std::string &text, bnorm_prop_kind_t pass);

template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
void append(std::string &text, Integer value) {
    text += std::to_string(value);
}

// For settings, whose words are ASCII.
bool same_but_for_case(std::string_view a, std::string_view b);

// Other layers add `append` functions beside their own types.
template <class... Pieces>
std::string concat(const Pieces &...pieces) {
    std::string text;
    (append(text, pieces), ...);
    return text;
}

}  // namespace bnorm::impl
