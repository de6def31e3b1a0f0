// The library prefers OpenCL functions that the process already has. So the few that the spy
// defines see each of its calls, and can make them fail.
#pragma once

#include <bnorm_ocl.hpp>
#include <map>
#include <string>

namespace test {

struct Spy {
    int builds = 0;
    int buffers = 0;
    int waits = 0;
    int launches = 0;
    int compilations = 0;
    int events = 0;
    int wait_lists = 0;
    bool flush_denormals = false;
    std::map<cl_device_info, std::string> texts;
    bool hide_f64 = false;
    bool spoil_builds = false;
    bool lose_device = false;
    bool keep_buffers = false;
    size_t kernel_group_limit = 0;
};

inline Spy spy;

}  // namespace test
