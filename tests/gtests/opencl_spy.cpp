#include "opencl_spy.hpp"

#include <dlfcn.h>

#include <cstring>

using test::spy;

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                      const char *options, void(CL_CALLBACK *notify)(cl_program, void *),
                      void *user) {
    ++spy.builds;
    const std::string used = std::string(options) + (spy.spoil_builds ? " -Dlargest=@" : "") +
                             (spy.flush_denormals ? " -cl-denorms-are-zero" : "");
    return REAL(clBuildProgram)(program, count, devices, used.c_str(), notify, user);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t *lengths, cl_int *code) {
    ++spy.compilations;
    return REAL(clCreateProgramWithSource)(context, count, texts, lengths, code);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *code) {
    ++spy.buffers;
    return REAL(clCreateBuffer)(context, flags, size, host, code);
}

cl_int clReleaseMemObject(cl_mem buffer) {
    return spy.keep_buffers ? CL_SUCCESS : REAL(clReleaseMemObject)(buffer);
}

cl_int clFinish(cl_command_queue queue) {
    ++spy.waits;
    return spy.lose_device ? CL_OUT_OF_RESOURCES : REAL(clFinish)(queue);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t *offset, const size_t *global, const size_t *local,
                              cl_uint count, const cl_event *waits, cl_event *event) {
    ++spy.launches;
    spy.events += event != nullptr ? 1 : 0;
    spy.wait_lists += count > 0 ? 1 : 0;
    if (spy.lose_device) return CL_DEVICE_NOT_AVAILABLE;
    if (spy.kernel_group_limit > 0 && *local > spy.kernel_group_limit) {
        return CL_INVALID_WORK_GROUP_SIZE;
    }
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, count, waits,
                                        event);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value,
                       size_t *size_out) {
    if (spy.texts.count(what) != 0) {
        const std::string &text = spy.texts[what];
        if (value != nullptr) std::memcpy(value, text.c_str(), text.size() + 1);
        if (size_out != nullptr) *size_out = text.size() + 1;
        return CL_SUCCESS;
    }
    const cl_int code = REAL(clGetDeviceInfo)(device, what, size, value, size_out);
    if (spy.hide_f64 && what == CL_DEVICE_DOUBLE_FP_CONFIG) std::memset(value, 0, size);
    return code;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info what, size_t size, void *value,
                                size_t *size_out) {
    const cl_int code = REAL(clGetKernelWorkGroupInfo)(kernel, device, what, size, value, size_out);
    if (spy.kernel_group_limit > 0) std::memcpy(value, &spy.kernel_group_limit, sizeof(size_t));
    return code;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
