// Stands in for each OpenCL function of the library, which prefers those that the process has.
#include "gpu/runtime/opencl.hpp"

#include <dlfcn.h>

#include <string_view>
#include <tuple>

#include "faults.hpp"

namespace {

bool starts_with(std::string_view name, std::string_view verb) {
    return name.substr(2, verb.size()) == verb;
}

// The references that a successful call gives its caller.
template <class... Args>
int references_from(const char *name, Args... args) {
    const bool gives_event = ((std::is_same_v<Args, cl_event *> && args != Args{}) || ...);
    if (starts_with(name, "Release")) return -1;
    return gives_event || starts_with(name, "Create") || starts_with(name, "Retain") ? 1 : 0;
}

// A function that returns no status has it as its last parameter. A release never fails, as no
// caller could do anything about it.
template <const char *name, class Result, class... Args>
Result stand_in(Args... args) {
    if (!starts_with(name, "Release") && test::opencl.strikes()) {
        if constexpr (std::is_pointer_v<Result>) {
            *std::get<sizeof...(Args) - 1>(std::tuple(args...)) = CL_OUT_OF_HOST_MEMORY;
            return nullptr;
        } else {
            return CL_OUT_OF_HOST_MEMORY;
        }
    }
    test::is_in_driver = true;
    static auto *const real =
        reinterpret_cast<Result (*)(Args...)>(dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name));
    const Result result = real(args...);
    test::is_in_driver = false;
    test::opencl.held += references_from(name, args...);
    return result;
}

}  // namespace

// An indirect function saves spelling out each signature.
#define STAND_IN(name)                                                                   \
    constexpr char name_of_##name[] = "cl" #name;                                        \
    extern "C" decltype(&cl##name) resolve_##name() { return stand_in<name_of_##name>; } \
    extern "C" decltype(cl##name) cl##name __attribute__((ifunc("resolve_" #name)));
BNORM_FOR_EACH_OPENCL_FUNCTION(STAND_IN)
