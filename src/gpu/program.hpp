// Compiled kernels, and an engine's cache of them.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "common/math.hpp"
#include "gpu/opencl.hpp"

namespace bnorm::impl::gpu {

struct Kernel {
    OwnedKernel handle;
    dim_t max_group = 0;  // It may be below the device's.
    std::mutex mutex;     // To be held from setting the first argument until the enqueue.
};

enum class Source { normalize, moments_merge, reorder };

class ProgramCache {
public:
    ProgramCache(cl_context context, cl_device_id device) : context_(context), device_(device) {}

    // Compiles the source if these options are new. The kernel lives as long as the cache.
    Kernel &kernel(Source source, bool wide, const std::string &defines, const char *name);

private:
    struct Program {
        OwnedProgram handle;
        std::map<std::string, Kernel> kernels;
    };

    OwnedProgram build(Source source, const std::string &options) const;

    cl_context context_;
    cl_device_id device_;
    std::mutex mutex_;
    std::map<std::pair<Source, std::string>, Program> programs_;
};

}  // namespace bnorm::impl::gpu
