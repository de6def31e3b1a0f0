// The shapes that most C entry points take.
#pragma once

#include <algorithm>
#include <memory>
#include <string_view>

#include "bnorm.h"
#include "common/base/error.hpp"
#include "common/base/float_mode.hpp"
#include "common/runtime/engine.hpp"

// Dereferences a pointer parameter, or fails with its name.
#define BNORM_NON_NULL(parameter) ::bnorm::impl::non_null(parameter, #parameter)

namespace bnorm::impl {

// Hands the caller a new object with the value that `make` returns, or nothing if it fails.
template <class Object, class Make>
bnorm_status_t create(Object **out, const char *out_name, const Make &make) {
    return guard([&] {
        Object *&handle = non_null(out, out_name);
        const NearestRounding nearest;
        handle = new Object(make());
    });
}

inline bnorm_engine_t hand_over(const std::shared_ptr<Engine> &engine) {
    engine->callers_reference = engine;
    return engine.get();
}

template <class Object>
bnorm_status_t destroy(Object *object) noexcept {
    delete object;
    return bnorm_success;
}

// For an enumeration whose values count up from 0.
template <class Enum>
Enum one_of(Enum value, Enum last, const char *name, const char *type) {
    require(static_cast<unsigned>(value) <= static_cast<unsigned>(last), name, " is ",
            static_cast<int>(value), "; it must be one of ", type);
    return value;
}

inline bnorm_fpmath_mode_t checked(bnorm_fpmath_mode_t mode) {
    return one_of(mode, bnorm_fpmath_mode_tf32, "mode", "bnorm_fpmath_mode_t");
}

// Hands out bytes in two calls: the first asks for their count, and the second has room for them.
inline void give_blob(std::string_view bytes, size_t &size, uint8_t *blob) {
    if (blob == nullptr) size = bytes.size();
    require(size == bytes.size(), "size is ", size, "; it must be that of the blob, ",
            bytes.size());
    if (blob != nullptr) std::copy(bytes.begin(), bytes.end(), blob);
}

inline void require_first_buffer(int index) {
    require(index == 0, "index is ", index, "; a tensor has one buffer, number 0");
}

}  // namespace bnorm::impl
