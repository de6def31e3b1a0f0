// The OpenCL engine: a device, a context, and the programs built for them.
#pragma once

#include <memory>

#include "common/runtime/engine.hpp"
#include "gpu/runtime/limits.hpp"
#include "gpu/runtime/opencl.hpp"
#include "gpu/runtime/program.hpp"

namespace bnorm::impl::gpu {

class GpuEngine final : public Engine {
public:
    // With a null context it makes its own.
    GpuEngine(cl_device_id device, cl_context context);

    cl_device_id device() const { return device_; }
    cl_context context() const { return context_.get(); }
    const DeviceLimits &limits() const { return limits_; }
    bool has_f64() const { return has_f64_; }
    // Whether programs are built with their options as constants.
    bool specializes() const { return specializes_; }
    ProgramCache &programs() { return programs_; }

    // For mapping memory, which belongs to no stream.
    cl_command_queue service_queue() const { return service_queue_.get(); }

    bnorm_engine_kind_t kind() const override { return bnorm_gpu; }
    std::unique_ptr<Stream> create_stream(unsigned flags) override;
    std::unique_ptr<Storage> create_storage(size_t bytes, void *handle) override;
    bool can_access(const Engine &other) const override;
    const ImplLists &impls() const override;
    Workspace workspace_for(const MemoryDesc &src, AxisSet kept) const override;

private:
    OwnedQueue create_queue(cl_command_queue_properties properties) const;

    cl_device_id device_;
    OwnedContext context_;
    DeviceLimits limits_;
    bool has_f64_;
    bool specializes_;
    OwnedQueue service_queue_;
    ProgramCache programs_;
};

// Why an implementation declines.
constexpr const char *no_f64 = "the device has no f64";

// Fails if it is another kind of engine.
GpuEngine &as_gpu(Engine &engine);

}  // namespace bnorm::impl::gpu
