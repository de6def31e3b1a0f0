// The untyped answers of the query functions.
#pragma once

#include <cstring>

namespace bnorm::impl {

// The caller's `result` points to the type that bnorm_query_t documents, which must be T.
template <class T>
void reply(void *result, T value) {
    std::memcpy(result, &value,
                sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may be a handle.
}

}  // namespace bnorm::impl
