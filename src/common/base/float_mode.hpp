// A thread's floating-point mode: its rounding, and what becomes of denormals.
#pragma once

#include <cfenv>

namespace bnorm::impl {

// On x86 the whole environment is slow to load.
#ifdef __x86_64__
using FloatMode = unsigned;
inline FloatMode float_mode() { return __builtin_ia32_stmxcsr(); }
inline void set_float_mode(const FloatMode &mode) { __builtin_ia32_ldmxcsr(mode); }
#else
using FloatMode = std::fenv_t;
inline FloatMode float_mode() {
    FloatMode mode;
    std::fegetenv(&mode);
    return mode;
}
inline void set_float_mode(const FloatMode &mode) { std::fesetenv(&mode); }
#endif

// A caller may have set the vector unit's rounding alone. MinGW's mathematics runs on the x87 unit,
// which the C library's functions set too.
#if defined(__x86_64__) && !defined(_WIN32)
constexpr FloatMode rounding_bits = 0x6000;
inline int rounding() { return static_cast<int>(float_mode() & rounding_bits); }
inline void set_rounding(int way) { set_float_mode((float_mode() & ~rounding_bits) | way); }
constexpr int to_nearest = 0;
#else
inline int rounding() { return std::fegetround(); }
inline void set_rounding(int way) { std::fesetround(way); }
constexpr int to_nearest = FE_TONEAREST;
#endif

// The thread rounds to nearest while this lives. Every bound assumes that, and in other modes an
// overflow can stop at the largest number, where nothing would notice it.
class NearestRounding {
public:
    NearestRounding() : callers_(rounding()) {
        if (callers_ != to_nearest) set_rounding(to_nearest);
    }
    NearestRounding(const NearestRounding &) = delete;
    NearestRounding &operator=(const NearestRounding &) = delete;
    ~NearestRounding() {
        if (callers_ != to_nearest) set_rounding(callers_);
    }

private:
    int callers_;
};

}  // namespace bnorm::impl
