// The OpenCL functions, found at run time, and owners for OpenCL's objects.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <string>
#include <utility>
#include <vector>

namespace bnorm::impl::gpu {

// clang-format off
#define BNORM_FOR_EACH_OPENCL_FUNCTION(X) \
    X(BuildProgram) X(CreateBuffer) X(CreateCommandQueue) X(CreateContext) X(CreateKernel) \
    X(CreateProgramWithBinary) X(CreateProgramWithSource) X(EnqueueCopyBuffer) \
    X(EnqueueFillBuffer) X(EnqueueMapBuffer) X(EnqueueMarkerWithWaitList) X(EnqueueNDRangeKernel) \
    X(EnqueueReadBuffer) X(EnqueueUnmapMemObject) X(EnqueueWriteBuffer) X(Finish) X(Flush) \
    X(GetCommandQueueInfo) X(GetContextInfo) X(GetDeviceIDs) X(GetDeviceInfo) X(GetEventInfo) \
    X(GetKernelWorkGroupInfo) X(GetMemObjectInfo) X(GetPlatformIDs) X(GetPlatformInfo) \
    X(GetProgramBuildInfo) X(GetProgramInfo) X(ReleaseCommandQueue) X(ReleaseContext) \
    X(ReleaseEvent) X(ReleaseKernel) X(ReleaseMemObject) X(ReleaseProgram) X(RetainCommandQueue) \
    X(RetainContext) X(RetainEvent) X(RetainMemObject) X(SetKernelArg)
// clang-format on

struct OpenCl {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define BNORM_DECLARE(name) decltype(&cl##name) name = nullptr;
    BNORM_FOR_EACH_OPENCL_FUNCTION(BNORM_DECLARE)
#undef BNORM_DECLARE
};

bool opencl_is_present();
constexpr const char *no_opencl = "the OpenCL loader is not installed, or is older than OpenCL 1.2";

// Fails if it is not present.
const OpenCl &cl();

// Fails unless `code` is success, with its name, `detail`, and what the driver last reported.
void check(cl_int code, const char *function, const std::string &detail = {});

// For clCreateContext(): keeps the driver's report for the next failure.
void CL_CALLBACK remember_driver_report(const char *report, const void *binary, size_t bytes,
                                        void *user);

template <class Handle, auto release>
class Owned {
public:
    Owned() = default;
    explicit Owned(Handle handle) : handle_(handle) {}
    Owned(Owned &&other) noexcept : handle_(other.give_away()) {}
    Owned &operator=(Owned &&other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }
    ~Owned() {
        if (handle_) (cl().*release)(handle_);
    }

    Handle get() const { return handle_; }
    Handle give_away() { return std::exchange(handle_, nullptr); }

private:
    Handle handle_ = nullptr;
};

using OwnedBuffer = Owned<cl_mem, &OpenCl::ReleaseMemObject>;
using OwnedContext = Owned<cl_context, &OpenCl::ReleaseContext>;
using OwnedEvent = Owned<cl_event, &OpenCl::ReleaseEvent>;
using OwnedKernel = Owned<cl_kernel, &OpenCl::ReleaseKernel>;
using OwnedProgram = Owned<cl_program, &OpenCl::ReleaseProgram>;
using OwnedQueue = Owned<cl_command_queue, &OpenCl::ReleaseCommandQueue>;

// Calls a function that returns an object, and its status through its last parameter.
template <class Owner, class Function, class... Args>
Owner create(Function function, const char *name, Args... args) {
    cl_int code = CL_SUCCESS;
    Owner created(function(args..., &code));
    check(code, name);
    return created;
}

// Reads a property of fixed size through a clGet*Info function.
template <class Value, class Function, class... Args>
Value property(Function function, Args... args) {
    Value value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the value may be a handle.
    check(function(args..., sizeof(Value), &value, nullptr), "an OpenCL query");
    return value;
}

// The same for one that is an array.
template <class Element, class Function, class... Args>
std::vector<Element> list_property(Function function, Args... args) {
    size_t bytes = 0;
    check(function(args..., 0, nullptr, &bytes), "an OpenCL query");
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an element may be a handle.
    std::vector<Element> list(bytes / sizeof(Element));
    check(function(args..., bytes, list.data(), nullptr), "an OpenCL query");
    return list;
}

template <class... Args>
std::string text_property(Args... args) {
    std::vector<char> text = list_property<char>(args...);
    text.push_back('\0');
    return text.data();
}

}  // namespace bnorm::impl::gpu
