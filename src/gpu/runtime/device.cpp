#include "gpu/runtime/device.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "common/base/text.hpp"

namespace bnorm::impl::gpu {
namespace {

template <class Value>
Value fact(cl_device_id device, cl_device_info what) {
    return property<Value>(cl().GetDeviceInfo, device, what);
}

bool any_device_type_counts() {
    const char *setting = std::getenv("BNORM_OPENCL_DEVICE_TYPE");
    return setting != nullptr && same_but_for_case(setting, "all");
}

// Calls a clGet*IDs function. A platform that fails simply has nothing to offer.
template <class Id, class Function, class... Args>
std::vector<Id> list_ids(Function function, Args... args) {
    cl_uint count = 0;
    if (function(args..., 0, nullptr, &count) != CL_SUCCESS) return {};
    std::vector<Id> ids(count);
    if (count > 0 && function(args..., count, ids.data(), nullptr) != CL_SUCCESS) return {};
    return ids;
}

std::string text_fact(cl_device_id device, cl_device_info what) {
    return text_property(cl().GetDeviceInfo, device, what);
}

Devices find_devices() {
    if (!opencl_is_present()) return {{}, no_opencl};
    const auto platforms = list_ids<cl_platform_id>(cl().GetPlatformIDs);
    if (platforms.empty())
        return {{}, "the OpenCL loader found no platform, so no driver is set up"};
    Devices found;
    const auto object = [&](const auto &...pieces) {
        found.objections += concat(found.objections.empty() ? "" : "; ", pieces...);
    };
    for (cl_platform_id platform : platforms) {
        const auto ids = list_ids<cl_device_id>(cl().GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL);
        if (ids.empty()) {
            object("the platform ", text_property(cl().GetPlatformInfo, platform, CL_PLATFORM_NAME),
                   " has no device");
        }
        for (cl_device_id device : ids) {
            if (const char *reason = why_unusable(device)) {
                object(text_fact(device, CL_DEVICE_NAME), " was left out because ", reason);
            } else {
                found.usable.push_back(device);
            }
        }
    }
    return found;
}

// The embedded profile makes optional some of what the full one promises.
const char *what_embedded_device_lacks(cl_device_id device) {
    if (text_fact(device, CL_DEVICE_PROFILE) != "EMBEDDED_PROFILE") return nullptr;
    if (text_fact(device, CL_DEVICE_EXTENSIONS).find("cles_khr_int64") == std::string::npos)
        return "it has the embedded profile and no 64-bit integers";
    const auto f32 = fact<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
    if ((f32 & CL_FP_ROUND_TO_NEAREST) == 0)
        return "it has the embedded profile and does not round to nearest";
    if ((f32 & CL_FP_INF_NAN) == 0) return "it has the embedded profile and no infinity or NaN";
    return nullptr;
}

}  // namespace

const Devices &devices() {
    static const Devices found = find_devices();
    return found;
}

const char *why_unusable(cl_device_id device) {
    if ((fact<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) == 0 &&
        !any_device_type_counts()) {
        return "it is not a GPU, and BNORM_OPENCL_DEVICE_TYPE is not all";
    }
    if (text_fact(device, CL_DEVICE_VERSION) < "OpenCL 1.2") return "it is older than OpenCL 1.2";
    if (!fact<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE)) return "it has no compiler";
    if (!fact<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE)) return "it is big-endian";
    return what_embedded_device_lacks(device);
}

std::string identity_of(cl_device_id device) {
    return concat(text_fact(device, CL_DEVICE_NAME), ", ", text_fact(device, CL_DEVICE_VERSION),
                  ", driver ", text_fact(device, CL_DRIVER_VERSION));
}

DeviceLimits limits_of(cl_device_id device) {
    // OpenCL cannot say how many work-items a compute unit holds. Intel's unit is one of the many
    // engines of a core; other vendors' is the core.
    constexpr cl_uint intel = 0x8086;
    const dim_t items_per_unit = fact<cl_uint>(device, CL_DEVICE_VENDOR_ID) == intel ? 128 : 1024;
    const auto item_limits = fact<std::array<size_t, 8>>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
    return {fact<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS), items_per_unit,
            static_cast<dim_t>(
                std::min(fact<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE), item_limits[0])),
            static_cast<dim_t>(fact<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE)),
            fact<cl_device_local_mem_type>(device, CL_DEVICE_LOCAL_MEM_TYPE) != CL_LOCAL};
}

Instructions instructions_of(cl_device_id device) {
    const auto f32 = fact<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
    return {(f32 & CL_FP_FMA) != 0, (f32 & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0};
}

}  // namespace bnorm::impl::gpu
