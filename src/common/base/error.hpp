// Failures are exceptions inside the library, and a status with a message at its boundary.
#pragma once

#include <exception>
#include <new>
#include <string>
#include <utility>

#include "bnorm_types.h"
#include "common/base/text.hpp"

namespace bnorm::impl {

class Error : public std::exception {
public:
    Error(bnorm_status_t status, std::string message)
        : status_(status), message_(std::move(message)) {}

    bnorm_status_t status() const { return status_; }
    const char *what() const noexcept override { return message_.c_str(); }

private:
    bnorm_status_t status_;
    std::string message_;
};

// Small pieces of a message go by value, so that a check which passes has stored none of them.
template <class Plain>
inline constexpr bool is_small = std::is_trivially_copyable_v<Plain> && sizeof(Plain) <= 16;
template <>
inline constexpr bool is_small<bnorm_memory_desc> = false;  // Some callers only have its handle.

template <class Piece, class Plain = std::decay_t<const Piece>>
using Passed = std::conditional_t<is_small<Plain>, Plain, const Plain &>;

template <class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void throw_error(bnorm_status_t status, Pieces... message) {
    throw Error(status, concat(message...));
}

template <class... Pieces>
[[noreturn, gnu::always_inline]] inline void fail(bnorm_status_t status, const Pieces &...message) {
    throw_error<Passed<Pieces>...>(status, message...);
}

// The request is wrong unless `condition` holds. The message is only put together on failure.
template <class... Pieces>
[[gnu::always_inline]] inline void require(bool condition, const Pieces &...message) {
    if (!condition) fail(bnorm_invalid_arguments, message...);
}

// The request is beyond this library unless `condition` holds.
template <class... Pieces>
[[gnu::always_inline]] inline void require_support(bool condition, const Pieces &...message) {
    if (!condition) fail(bnorm_unimplemented, message...);
}

// What a pointer from the caller refers to.
template <class T>
T &non_null(T *pointer, const char *name) {
    if (pointer == nullptr) fail(bnorm_invalid_arguments, name, " is null");
    return *pointer;
}

// Keeps `message` for bnorm_get_last_error() and returns `status`.
bnorm_status_t record_failure(bnorm_status_t status, const char *message) noexcept;
const char *last_failure() noexcept;

// Runs the body of a C entry point, so that no exception leaves it.
template <class Body>
bnorm_status_t guard(const Body &body) noexcept {
    try {
        body();
        return bnorm_success;
    } catch (const Error &error) {
        return record_failure(error.status(), error.what());
    } catch (const std::bad_alloc &) {
        return record_failure(bnorm_out_of_memory, "out of memory");
    } catch (const std::exception &error) {
        return record_failure(bnorm_runtime_error, error.what());
    } catch (...) {
        return record_failure(bnorm_runtime_error, "unknown exception");
    }
}

}  // namespace bnorm::impl
