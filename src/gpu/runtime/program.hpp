// Compiled kernels, and an engine's cache of them.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "common/base/math.hpp"
#include "common/base/text.hpp"
#include "gpu/runtime/device.hpp"

namespace bnorm::impl::gpu {

struct Kernel {
    OwnedKernel handle;
    dim_t max_group = 0;  // It may be below the device's.
    std::mutex mutex;     // To be held from setting the first argument until the enqueue.
};

// The #define lines that precede the source. They choose its kernels, and so name the program.
using Defines = std::string;

template <class Value>
Defines define(const char *name, const Value &value) {
    return concat("#define ", name, " ", value, "\n");
}

// For a program that quantizes. Other programs divide as the device likes, which is far cheaper.
constexpr const char *exact_division = "#define WANTS_EXACT_DIVISION\n";

// Tells the kernels of one version of the library from those of another.
const char *source_hash();

class ProgramCache {
public:
    ProgramCache(cl_context context, cl_device_id device);

    // Compiles the program if it is new. The kernel lives as long as the cache.
    Kernel &kernel(const Defines &program, const char *name);

    std::string binary(const Defines &program);

    // Takes what binary() gave, unless it has the program already.
    void adopt(const Defines &program, const std::string &binary);

private:
    struct Program {
        OwnedProgram handle;
        std::string binary;  // Kept, because a driver may give other bytes each time.
        std::map<std::string, Kernel> kernels;
    };

    Program &compiled(const Defines &defines);
    bool divides_exactly(const Defines &defines) const;
    OwnedProgram build(OwnedProgram program, const Defines &defines) const;

    cl_context context_;
    cl_device_id device_;
    Instructions instructions_;
    std::mutex mutex_;
    std::map<Defines, Program> programs_;
};

}  // namespace bnorm::impl::gpu
