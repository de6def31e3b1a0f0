// The untyped answers of the query functions.
#pragma once

#include <cstring>

#include "bnorm_types.h"

namespace bnorm::impl {

// The caller's `result` points to the type that bnorm_query_t documents, which must be T.
template <class T>
void reply(void *result, T value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the value may be a handle.
    std::memcpy(result, &value, sizeof(T));
}

// Answers the questions about epsilon and flags, or returns false.
inline bool reply_with_options(bnorm_query_t what, void *result, double epsilon, unsigned flags) {
    switch (what) {
        case bnorm_query_epsilon_f32: reply(result, static_cast<float>(epsilon)); return true;
        case bnorm_query_epsilon_f64: reply(result, epsilon); return true;
        case bnorm_query_flags: reply(result, flags); return true;
        default: return false;
    }
}

}  // namespace bnorm::impl
