/// @file
/// The C++ API: ownership and exceptions over the C API, with the names of oneDNN 3.x.
///
/// Objects are shared handles: a copy refers to the same thing. A failure throws bnorm::error; a
/// call that takes `allow_empty` can give an empty object instead. bnorm.h has each call's rules.

#ifndef BNORM_HPP
#define BNORM_HPP

#include <iterator>
#include <string>

#include "bnorm/operations.hpp"

namespace bnorm {

/// See #bnorm_version_t.
using version_t = bnorm_version_t;

/// See bnorm_version().
inline const version_t *version() { return bnorm_version(); }

/// See bnorm_get_last_error(). It also explains an empty object made with `allow_empty`.
inline const char *get_last_error() { return bnorm_get_last_error(); }

/// See bnorm_set_verbose().
inline status set_verbose(int level) { return static_cast<status>(bnorm_set_verbose(level)); }

/// See bnorm_set_max_cpu_isa().
inline status set_max_cpu_isa(cpu_isa isa) {
    return static_cast<status>(bnorm_set_max_cpu_isa(static_cast<bnorm_cpu_isa_t>(isa)));
}

/// See bnorm_get_effective_cpu_isa().
inline cpu_isa get_effective_cpu_isa() {
    return static_cast<cpu_isa>(bnorm_get_effective_cpu_isa());
}

/// @name Settings that change nothing here
/// Each is the C function of that name.
/// @{
inline cpu_isa_hints get_cpu_isa_hints() {
    return static_cast<cpu_isa_hints>(bnorm_get_cpu_isa_hints());
}
inline status set_cpu_isa_hints(cpu_isa_hints hints) {
    return static_cast<status>(bnorm_set_cpu_isa_hints(static_cast<bnorm_cpu_isa_hints_t>(hints)));
}
inline fpmath_mode get_default_fpmath_mode() {
    return static_cast<fpmath_mode>(
        detail::ask<bnorm_fpmath_mode_t>(bnorm_get_default_fpmath_mode));
}
inline status set_default_fpmath_mode(fpmath_mode mode) {
    return static_cast<status>(bnorm_set_default_fpmath_mode(convert_to_c(mode)));
}
inline int get_primitive_cache_capacity() {
    return detail::ask<int>(bnorm_get_primitive_cache_capacity);
}
inline void set_primitive_cache_capacity(int capacity) {
    detail::check(bnorm_set_primitive_cache_capacity(capacity));
}
inline status set_jit_dump(int enable) { return static_cast<status>(bnorm_set_jit_dump(enable)); }
inline status set_jit_profiling_flags(unsigned flags) {
    return static_cast<status>(bnorm_set_jit_profiling_flags(flags));
}
inline status set_jit_profiling_jitdumpdir(const std::string &dir) {
    return static_cast<status>(bnorm_set_jit_profiling_jitdumpdir(dir.c_str()));
}
/// @}

}  // namespace bnorm

/// oneDNN's second spelling of its namespace.
namespace oneapi {
namespace bnorm = ::bnorm;
}

#endif
