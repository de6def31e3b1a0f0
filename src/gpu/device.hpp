// Finding OpenCL devices, and what they can do.
#pragma once

#include <vector>

#include "gpu/opencl.hpp"
#include "gpu/plan.hpp"

namespace bnorm::impl::gpu {

// The devices that engines can be made on, of every platform. Empty without OpenCL.
const std::vector<cl_device_id> &devices();

// Null if engines can be made on the device.
const char *why_unusable(cl_device_id device);

DeviceLimits limits_of(cl_device_id device);

}  // namespace bnorm::impl::gpu
