// Counts what the calling thread takes from the system, and makes one request in turn fail.
#pragma once

#include <cstdint>

namespace test {

struct Resource {
    // Whether this request is the one to fail.
    bool strikes() {
        ++requests;
        return requests == failing_request;
    }

    int64_t requests = 0;
    int64_t failing_request = 0;
    int64_t held = 0;
};

// Blocks from operator new, and OpenCL's calls and references.
extern thread_local Resource heap;
extern thread_local Resource opencl;

// What a driver allocates for itself is not ours to count or to fail.
extern thread_local bool is_in_driver;

}  // namespace test
