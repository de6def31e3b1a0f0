/// @file
/// Errors, and the ownership of C handles. It is a part of bnorm.hpp.

#ifndef BNORM_HANDLE_HPP
#define BNORM_HANDLE_HPP

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>
#include <string>
#include <type_traits>

#include "../bnorm.h"

/// Whether a failure throws, which by default follows the compiler's setting. If not, a failure
/// prints its reason and aborts. `allow_empty` and the C API still let a program go on.
#ifndef BNORM_ENABLE_EXCEPTIONS
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define BNORM_ENABLE_EXCEPTIONS 1
#else
#define BNORM_ENABLE_EXCEPTIONS 0
#endif
#endif

/// Fails as a call of this API does.
#define BNORM_THROW_ERROR(status, message) ::bnorm::detail::fail(status, message)

namespace bnorm {

/// What a failed call throws.
struct error : public std::exception {
    bnorm_status_t status;          ///< What the C call returned.
    const char *message = nullptr;  ///< The same text as what().

    /// Keeps a copy of `text`.
    error(bnorm_status_t astatus, const std::string &text)
        : status(astatus), text_(std::make_shared<const std::string>(text)) {
        message = text_->c_str();
    }

    /// Why the call failed.
    const char *what() const noexcept override { return message; }

    /// Throws if a C call failed, with `context` in front of the library's reason.
    static inline void wrap_c_api(bnorm_status_t status, const char *context);

private:
    std::shared_ptr<const std::string> text_;  // Shared, so that copying an error cannot throw.
};

/// @cond INTERNAL
namespace detail {

[[noreturn]] inline void fail(bnorm_status_t status, const std::string &message) {
#if BNORM_ENABLE_EXCEPTIONS
    throw error(status, message);
#else
    std::fprintf(stderr, "bnorm: %s: %s\n", bnorm_status2str(status), message.c_str());
    std::fflush(stderr);
    std::abort();
#endif
}

inline void check(bnorm_status_t status) {
    if (status != bnorm_success) fail(status, bnorm_get_last_error());
}

inline void require(bool condition, const char *message) {
    if (!condition) fail(bnorm_invalid_arguments, message);
}

/// Calls a C function that answers through its last parameter.
template <typename Result, typename Function, typename... Args>
Result ask(Function function, Args... args) {
    Result result{};
    check(function(args..., &result));
    return result;
}

inline void destroy(bnorm_engine_t handle) { bnorm_engine_destroy(handle); }
inline void destroy(bnorm_stream_t handle) { bnorm_stream_destroy(handle); }
inline void destroy(bnorm_memory_desc_t handle) { bnorm_memory_desc_destroy(handle); }
inline void destroy(bnorm_memory_t handle) { bnorm_memory_destroy(handle); }
inline void destroy(bnorm_post_ops_t handle) { bnorm_post_ops_destroy(handle); }
inline void destroy(bnorm_primitive_attr_t handle) { bnorm_primitive_attr_destroy(handle); }
inline void destroy(bnorm_primitive_desc_t handle) { bnorm_primitive_desc_destroy(handle); }
inline void destroy(bnorm_primitive_t handle) { bnorm_primitive_destroy(handle); }

template <typename T>
struct is_flag_set : std::false_type {};

template <typename T>
using flag_set = typename std::enable_if<is_flag_set<T>::value, T>::type;

}  // namespace detail
/// @endcond

inline void error::wrap_c_api(bnorm_status_t status, const char *context) {
    if (status != bnorm_success)
        detail::fail(status, std::string(context) + ": " + bnorm_get_last_error());
}

/// A counted reference to a C handle.
template <typename T>
struct handle {
    handle() = default;

    /// Takes over a C handle, or only borrows it if `weak`.
    explicit handle(T c_handle, bool weak = false) { reset(c_handle, weak); }

    /// Lets go of the current C handle and takes over or borrows another.
    void reset(T c_handle, bool weak = false) {
        object_.reset(c_handle, [weak](T owned) {
            if (!weak) detail::destroy(owned);
        });
    }

    /// The C handle. An empty object throws unless `allow_empty`.
    T get(bool allow_empty = false) const {
        detail::require(allow_empty || object_, "the object is empty");
        return object_.get();
    }

    /// The C handle, or null.
    explicit operator T() const { return get(true); }
    /// Whether there is a C handle.
    explicit operator bool() const { return get(true) != nullptr; }
    /// Compares the C handles, and not what they hold.
    bool operator==(const handle &other) const { return object_ == other.object_; }
    /// Whether the C handles differ.
    bool operator!=(const handle &other) const { return object_ != other.object_; }

protected:
    /// Takes over the handle that a C function makes through its first parameter.
    template <typename Function, typename... Args>
    void create(bool allow_empty, Function function, Args... args) {
        T created = nullptr;
        const bnorm_status_t status = function(&created, args...);
        if (!allow_empty) detail::check(status);
        reset(created);
    }

private:
    std::shared_ptr<typename std::remove_pointer<T>::type> object_;
};

}  // namespace bnorm

#endif
