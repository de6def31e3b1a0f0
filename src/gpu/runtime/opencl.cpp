#include "gpu/runtime/opencl.hpp"

#include <array>
#include <cstdio>
#include <mutex>
#include <optional>

#include "common/base/error.hpp"
#include "common/system/system.hpp"

namespace bnorm::impl::gpu {
namespace {

// A program that has OpenCL already gets that one, so that its objects and ours go together. The
// loader stays open for good: drivers do not survive being unloaded.
std::optional<OpenCl> load() {
    void *loader = system::open_library(system::opencl_loader);
    OpenCl functions;
    bool complete = true;
    const auto bind = [&](auto &function, const char *name) {
        function =
            reinterpret_cast<std::decay_t<decltype(function)>>(system::find_function(loader, name));
        complete = complete && function != nullptr;
    };
#define BNORM_BIND(name) bind(functions.name, "cl" #name);
    BNORM_FOR_EACH_OPENCL_FUNCTION(BNORM_BIND)
#undef BNORM_BIND
    return complete ? std::optional(functions) : std::nullopt;
}

const std::optional<OpenCl> &loaded() {
    static const std::optional<OpenCl> functions = load();
    return functions;
}

const char *name_of(cl_int code) {
#define BNORM_NAME(name) \
    case name: return #name
    switch (code) {
        BNORM_NAME(CL_DEVICE_NOT_AVAILABLE);
        BNORM_NAME(CL_COMPILER_NOT_AVAILABLE);
        BNORM_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
        BNORM_NAME(CL_OUT_OF_RESOURCES);
        BNORM_NAME(CL_OUT_OF_HOST_MEMORY);
        BNORM_NAME(CL_BUILD_PROGRAM_FAILURE);
        BNORM_NAME(CL_MAP_FAILURE);
        BNORM_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        BNORM_NAME(CL_INVALID_VALUE);
        BNORM_NAME(CL_INVALID_DEVICE);
        BNORM_NAME(CL_INVALID_CONTEXT);
        BNORM_NAME(CL_INVALID_COMMAND_QUEUE);
        BNORM_NAME(CL_INVALID_MEM_OBJECT);
        BNORM_NAME(CL_INVALID_BINARY);
        BNORM_NAME(CL_INVALID_WORK_GROUP_SIZE);
        BNORM_NAME(CL_INVALID_EVENT_WAIT_LIST);
        BNORM_NAME(CL_INVALID_BUFFER_SIZE);
        default: return "error";
    }
#undef BNORM_NAME
}

std::mutex report_mutex;
std::array<char, 512> driver_report{};

}  // namespace

bool opencl_is_present() { return loaded().has_value(); }

const OpenCl &cl() {
    if (!loaded()) fail(bnorm_runtime_error, no_opencl);
    return *loaded();
}

void CL_CALLBACK remember_driver_report(const char *report, const void * /*binary*/,
                                        size_t /*bytes*/, void * /*user*/) {
    const std::lock_guard lock(report_mutex);
    std::snprintf(driver_report.data(), driver_report.size(), "; the driver says: %s", report);
}

void check(cl_int code, const char *function, const std::string &detail) {
    if (code == CL_SUCCESS) return;
    const bool no_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                           code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
    const std::lock_guard lock(report_mutex);
    const auto report = std::exchange(driver_report, {});
    fail(no_memory ? bnorm_out_of_memory : bnorm_runtime_error, function, " failed with ",
         name_of(code), " (", code, ")", detail, report.data());
}

}  // namespace bnorm::impl::gpu
