// Finding OpenCL devices, and what they can do.
#pragma once

#include <string>
#include <vector>

#include "gpu/runtime/limits.hpp"
#include "gpu/runtime/opencl.hpp"

namespace bnorm::impl::gpu {

struct Devices {
    std::vector<cl_device_id> usable;  // Those that engines can be made on, of every platform.
    std::string objections;            // Why there are no more.
};

const Devices &devices();

// Null if engines can be made on the device.
const char *why_unusable(cl_device_id device);

// All that a compiled program depends on.
std::string identity_of(cl_device_id device);

DeviceLimits limits_of(cl_device_id device);

// What OpenCL leaves to the device in f32.
struct Instructions {
    bool has_fma;          // In hardware.
    bool divides_exactly;  // If it is asked to.
};

Instructions instructions_of(cl_device_id device);

}  // namespace bnorm::impl::gpu
