// As much of an OpenCL driver as creating primitives needs. It has the limits of an H100, or of
// Tiger Lake if BNORM_PRETEND_INTEL is set, and prints each program in place of compiling it. The
// library prefers these functions to the loader's.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

struct Device {
    cl_ulong vendor;
    cl_ulong compute_units;
    cl_ulong max_group;
    cl_ulong local_bytes;
    cl_ulong f32;
};

const Device &device() {
    static const Device h100 = {0x10de, 132, 1024, 48 << 10,
                                CL_FP_FMA | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT};
    static const Device tiger_lake = {0x8086, 96, 512, 64 << 10, CL_FP_FMA};
    return std::getenv("BNORM_PRETEND_INTEL") != nullptr ? tiger_lake : h100;
}

template <class Handle>
Handle made(cl_int *code) {
    static char object;
    if (code != nullptr) *code = CL_SUCCESS;
    return reinterpret_cast<Handle>(&object);
}

template <class Id>
cl_int list_one(Id *ids, cl_uint *count) {
    if (ids != nullptr) *ids = made<Id>(nullptr);
    if (count != nullptr) *count = 1;
    return CL_SUCCESS;
}

// No number here is wider than a cl_ulong, and the host is little-endian.
cl_int answer(cl_ulong number, size_t size, void *value) {
    std::memset(value, 0, size);
    std::memcpy(value, &number, size < sizeof number ? size : sizeof number);
    return CL_SUCCESS;
}

cl_int answer_with_text(const char *text, void *value, size_t *size_out) {
    if (value != nullptr) std::memcpy(value, text, std::strlen(text) + 1);
    if (size_out != nullptr) *size_out = std::strlen(text) + 1;
    return CL_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
cl_int clGetPlatformIDs(cl_uint, cl_platform_id *ids, cl_uint *count) {
    return list_one(ids, count);
}

cl_int clGetDeviceIDs(cl_platform_id, cl_device_type, cl_uint, cl_device_id *ids, cl_uint *count) {
    return list_one(ids, count);
}

cl_int clGetDeviceInfo(cl_device_id, cl_device_info what, size_t size, void *value,
                       size_t *size_out) {
    switch (what) {
        case CL_DEVICE_VERSION: return answer_with_text("OpenCL 3.0", value, size_out);
        case CL_DEVICE_PROFILE: return answer_with_text("FULL_PROFILE", value, size_out);
        case CL_DEVICE_TYPE: return answer(CL_DEVICE_TYPE_GPU, size, value);
        case CL_DEVICE_VENDOR_ID: return answer(device().vendor, size, value);
        case CL_DEVICE_SINGLE_FP_CONFIG: return answer(device().f32, size, value);
        case CL_DEVICE_MAX_COMPUTE_UNITS: return answer(device().compute_units, size, value);
        case CL_DEVICE_MAX_WORK_GROUP_SIZE:
        case CL_DEVICE_MAX_WORK_ITEM_SIZES: return answer(device().max_group, size, value);
        case CL_DEVICE_LOCAL_MEM_SIZE: return answer(device().local_bytes, size, value);
        case CL_DEVICE_LOCAL_MEM_TYPE: return answer(CL_LOCAL, size, value);
        case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return answer(cl_ulong{20} << 30, size, value);
        default: return answer(CL_TRUE, size, value);
    }
}

cl_int clGetMemObjectInfo(cl_mem, cl_mem_info what, size_t size, void *value, size_t *) {
    if (what == CL_MEM_CONTEXT)
        return answer(reinterpret_cast<uintptr_t>(made<cl_context>(nullptr)), size, value);
    return answer(what == CL_MEM_TYPE ? CL_MEM_OBJECT_BUFFER : 0, size, value);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel, cl_device_id, cl_kernel_work_group_info, size_t size,
                                void *value, size_t *) {
    return answer(256, size, value);
}

cl_program clCreateProgramWithSource(cl_context, cl_uint count, const char **texts, const size_t *,
                                     cl_int *code) {
    for (cl_uint i = 0; i < count; ++i) std::fputs(texts[i], stdout);
    return made<cl_program>(code);
}

cl_int clBuildProgram(cl_program, cl_uint, const cl_device_id *, const char *,
                      void(CL_CALLBACK *)(cl_program, void *), void *) {
    return std::puts("\n//@ built") < 0 ? CL_BUILD_PROGRAM_FAILURE : CL_SUCCESS;
}

cl_context clCreateContext(const cl_context_properties *, cl_uint, const cl_device_id *,
                           void(CL_CALLBACK *)(const char *, const void *, size_t, void *), void *,
                           cl_int *code) {
    return made<cl_context>(code);
}

cl_command_queue clCreateCommandQueue(cl_context, cl_device_id, cl_command_queue_properties,
                                      cl_int *code) {
    return made<cl_command_queue>(code);
}

cl_mem clCreateBuffer(cl_context, cl_mem_flags, size_t, void *, cl_int *code) {
    return made<cl_mem>(code);
}
cl_kernel clCreateKernel(cl_program, const char *, cl_int *code) { return made<cl_kernel>(code); }
cl_int clRetainMemObject(cl_mem) { return CL_SUCCESS; }
cl_int clReleaseMemObject(cl_mem) { return CL_SUCCESS; }
cl_int clReleaseKernel(cl_kernel) { return CL_SUCCESS; }
cl_int clReleaseProgram(cl_program) { return CL_SUCCESS; }
cl_int clReleaseCommandQueue(cl_command_queue) { return CL_SUCCESS; }
cl_int clReleaseContext(cl_context) { return CL_SUCCESS; }
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
