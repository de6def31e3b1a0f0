/// @file
/// Engines and streams. It is a part of bnorm.hpp.

#ifndef BNORM_ENGINE_HPP
#define BNORM_ENGINE_HPP

#include <cstddef>

#include "values.hpp"

namespace bnorm {

/// A device that runs primitives.
struct engine : public handle<bnorm_engine_t> {
    /// See #bnorm_engine_kind_t.
    enum class kind { any = bnorm_any_engine, cpu = bnorm_cpu, gpu = bnorm_gpu };

    using handle::handle;
    engine() = default;

    /// Opens engine number `index` of a kind.
    engine(kind akind, size_t index) {
        create(false, bnorm_engine_create, static_cast<bnorm_engine_kind_t>(akind), index);
    }

    /// Counts the engines of a kind.
    static size_t get_count(kind akind) {
        return bnorm_engine_get_count(static_cast<bnorm_engine_kind_t>(akind));
    }

    /// CPU or GPU.
    kind get_kind() const {
        return static_cast<kind>(detail::ask<bnorm_engine_kind_t>(bnorm_engine_get_kind, get()));
    }
};

/// The C value of an engine kind.
inline bnorm_engine_kind_t convert_to_c(engine::kind v) {
    return static_cast<bnorm_engine_kind_t>(v);
}

/// A queue of executions on an engine.
struct stream : public handle<bnorm_stream_t> {
    /// See #bnorm_stream_flags_t.
    enum class flags : unsigned {
        in_order = bnorm_stream_in_order,
        out_of_order = bnorm_stream_out_of_order,
        calling_thread = bnorm_stream_calling_thread,
        default_flags = bnorm_stream_default_flags,
    };

    using handle::handle;
    stream() = default;

    /// See bnorm_stream_create().
    explicit stream(const engine &aengine, flags aflags = flags::default_flags) {
        create(false, bnorm_stream_create, aengine.get(), static_cast<unsigned>(aflags));
    }

    /// See bnorm_stream_create_with_threadpool(). Not in oneDNN.
    static stream with_threadpool(const engine &aengine, const bnorm_threadpool_t &threadpool) {
        stream created;
        created.create(false, bnorm_stream_create_with_threadpool, aengine.get(), &threadpool);
        return created;
    }

    /// The engine, borrowed: it lives at least as long as this object.
    engine get_engine() const {
        return engine(detail::ask<bnorm_engine_t>(bnorm_stream_get_engine, get()), true);
    }

    /// Returns once everything executed on the stream has finished.
    stream &wait() {
        detail::check(bnorm_stream_wait(get()));
        return *this;
    }
};

/// @cond INTERNAL
namespace detail {
template <>
struct is_flag_set<normalization_flags> : std::true_type {};
template <>
struct is_flag_set<stream::flags> : std::true_type {};
}  // namespace detail
/// @endcond

/// @name Bit operations
/// Each works on the bits of `normalization_flags` or of `stream::flags`, and takes no other type.
/// @{

/// The flags that are in either.
template <typename T>
constexpr detail::flag_set<T> operator|(T a, T b) {
    return static_cast<T>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
/// The flags that are in both.
template <typename T>
constexpr detail::flag_set<T> operator&(T a, T b) {
    return static_cast<T>(static_cast<unsigned>(a) & static_cast<unsigned>(b));
}
/// The flags that are in only one.
template <typename T>
constexpr detail::flag_set<T> operator^(T a, T b) {
    return static_cast<T>(static_cast<unsigned>(a) ^ static_cast<unsigned>(b));
}
/// The flags that are not in `a`.
template <typename T>
constexpr detail::flag_set<T> operator~(T a) {
    return static_cast<T>(~static_cast<unsigned>(a));
}
/// Sets the flags of `b` in `a`.
template <typename T>
detail::flag_set<T> &operator|=(T &a, T b) {
    return a = a | b;
}
/// Keeps only the flags of `b` in `a`.
template <typename T>
detail::flag_set<T> &operator&=(T &a, T b) {
    return a = a & b;
}
/// Flips the flags of `b` in `a`.
template <typename T>
detail::flag_set<T> &operator^=(T &a, T b) {
    return a = a ^ b;
}
/// @}

}  // namespace bnorm

#endif
