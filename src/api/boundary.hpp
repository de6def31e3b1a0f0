// The shapes that most C entry points take.
#pragma once

#include <memory>

#include "bnorm.h"
#include "common/base/error.hpp"
#include "common/runtime/engine.hpp"

// Dereferences a pointer parameter, or fails with its name.
#define BNORM_NON_NULL(parameter) ::bnorm::impl::non_null(parameter, #parameter)

namespace bnorm::impl {

// Hands the caller a new object with the value that `make` returns, or nothing if it fails.
template <class Object, class Make>
bnorm_status_t create(Object **out, const char *out_name, const Make &make) {
    return guard([&] {
        Object *&handle = non_null(out, out_name);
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

inline void require_first_buffer(int index) {
    require(index == 0, "index is ", index, "; a tensor has one buffer, number 0");
}

}  // namespace bnorm::impl
