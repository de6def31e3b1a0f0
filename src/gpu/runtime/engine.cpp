#include "gpu/runtime/engine.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "common/base/error.hpp"
#include "gpu/runtime/buffer.hpp"
#include "gpu/runtime/device.hpp"
#include "gpu/runtime/stream.hpp"

namespace bnorm::impl::gpu {
namespace {

OwnedContext context_for(cl_device_id device, cl_context given) {
    if (given == nullptr) {
        auto *platform = property<cl_platform_id>(cl().GetDeviceInfo, device, CL_DEVICE_PLATFORM);
        const cl_context_properties properties[] = {
            CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
        return create<OwnedContext>(cl().CreateContext, "clCreateContext", properties, 1U, &device,
                                    remember_driver_report, nullptr);
    }
    const char *objection = why_unusable(device);
    require(objection == nullptr, "device cannot be used: ", objection);
    const auto members =
        list_property<cl_device_id>(cl().GetContextInfo, given, CL_CONTEXT_DEVICES);
    require(std::count(members.begin(), members.end(), device) > 0,
            "device is not one of the devices of context");
    check(cl().RetainContext(given), "clRetainContext");
    return OwnedContext(given);
}

bool is_specializing_allowed() {
    const char *setting = std::getenv("BNORM_OPENCL_SPECIALIZE");
    return setting == nullptr || std::string_view(setting) != "0";
}

}  // namespace

GpuEngine::GpuEngine(cl_device_id device, cl_context context)
    : device_(device),
      context_(context_for(device, context)),
      limits_(limits_of(device)),
      has_f64_(property<cl_device_fp_config>(cl().GetDeviceInfo, device,
                                             CL_DEVICE_DOUBLE_FP_CONFIG) != 0),
      specializes_(is_specializing_allowed()),
      service_queue_(create_queue(0)),
      programs_(context_.get(), device) {}

OwnedQueue GpuEngine::create_queue(cl_command_queue_properties properties) const {
    return create<OwnedQueue>(cl().CreateCommandQueue, "clCreateCommandQueue", context(), device_,
                              properties);
}

// A device that cannot reorder runs an out-of-order stream in order, which is one allowed order.
std::unique_ptr<Stream> GpuEngine::create_stream(unsigned flags) {
    const auto supported = property<cl_command_queue_properties>(cl().GetDeviceInfo, device_,
                                                                 CL_DEVICE_QUEUE_PROPERTIES);
    const cl_command_queue_properties wanted =
        flags == bnorm_stream_out_of_order ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0;
    return std::make_unique<GpuStream>(*this, create_queue(wanted & supported).get());
}

std::unique_ptr<Storage> GpuEngine::create_storage(size_t bytes, void *handle) {
    return std::make_unique<Buffer>(*this, bytes, handle);
}

bool GpuEngine::can_access(const Engine &other) const {
    return other.kind() == bnorm_gpu &&
           static_cast<const GpuEngine &>(other).context() == context();
}

Engine::Workspace GpuEngine::workspace_for(const MemoryDesc &src, AxisSet /*kept*/) const {
    const MemoryDesc layout = bits_like(src, 0);
    return {layout, divide_up(layout.extent(), 8)};
}

GpuEngine &as_gpu(Engine &engine) {
    require(engine.kind() == bnorm_gpu,
            "the engine is a CPU engine; this function needs a GPU one");
    return static_cast<GpuEngine &>(engine);
}

}  // namespace bnorm::impl::gpu
