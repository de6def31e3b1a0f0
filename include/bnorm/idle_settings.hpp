/// @file
/// oneDNN's process-wide settings, which change nothing here. It is a part of bnorm.hpp.

#ifndef BNORM_IDLE_SETTINGS_HPP
#define BNORM_IDLE_SETTINGS_HPP

#include <string>

#include "values.hpp"

namespace bnorm {

/// @name Settings that change nothing here
/// @{

/// See bnorm_get_cpu_isa_hints().
inline cpu_isa_hints get_cpu_isa_hints() {
    return static_cast<cpu_isa_hints>(bnorm_get_cpu_isa_hints());
}
/// See bnorm_set_cpu_isa_hints().
inline status set_cpu_isa_hints(cpu_isa_hints hints) {
    return static_cast<status>(bnorm_set_cpu_isa_hints(static_cast<bnorm_cpu_isa_hints_t>(hints)));
}
/// See bnorm_get_default_fpmath_mode().
inline fpmath_mode get_default_fpmath_mode() {
    return static_cast<fpmath_mode>(
        detail::ask<bnorm_fpmath_mode_t>(bnorm_get_default_fpmath_mode));
}
/// See bnorm_set_default_fpmath_mode().
inline status set_default_fpmath_mode(fpmath_mode mode) {
    return static_cast<status>(bnorm_set_default_fpmath_mode(convert_to_c(mode)));
}
/// See bnorm_get_primitive_cache_capacity().
inline int get_primitive_cache_capacity() {
    return detail::ask<int>(bnorm_get_primitive_cache_capacity);
}
/// See bnorm_set_primitive_cache_capacity().
inline void set_primitive_cache_capacity(int capacity) {
    detail::check(bnorm_set_primitive_cache_capacity(capacity));
}
/// See bnorm_set_jit_dump().
inline status set_jit_dump(int enable) { return static_cast<status>(bnorm_set_jit_dump(enable)); }
/// See bnorm_set_jit_profiling_flags().
inline status set_jit_profiling_flags(unsigned flags) {
    return static_cast<status>(bnorm_set_jit_profiling_flags(flags));
}
/// See bnorm_set_jit_profiling_jitdumpdir().
inline status set_jit_profiling_jitdumpdir(const std::string &dir) {
    return static_cast<status>(bnorm_set_jit_profiling_jitdumpdir(dir.c_str()));
}
/// @}

}  // namespace bnorm

#endif
