// The untyped answers of the query functions.
#pragma once

#include <cstring>

namespace bnorm::impl {

// The caller's `result` points to the type that bnorm_query_t documents, which must be T.
template <class T>
void reply(void *result, T value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the value may be a handle.
    std::memcpy(result, &value, sizeof(T));
}

}  // namespace bnorm::impl
