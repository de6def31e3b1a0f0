// Shares a context, a queue and a buffer between bnorm and an OpenCL kernel of the program's own.
#include <bnorm_ocl.hpp>
#include <cstdio>
#include <stdexcept>
#include <string>

using namespace bnorm;

namespace {

const char *const source =
    "__kernel void ramp(__global float *x) { x[get_global_id(0)] = 1000 + get_global_id(0); }";

void check(cl_int code) {
    if (code != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(code));
}

void run() {
    // A real program has these already. This one only borrows the library's choice of device.
    cl_device_id device = ocl_interop::get_device(engine(engine::kind::gpu, 0));
    cl_int code = CL_SUCCESS;
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &code);
    check(code);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &code);
    check(code);
    float values[4] = {};
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof values, nullptr, &code);
    check(code);
    const char *text = source;
    cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, &code);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    cl_kernel ramp = clCreateKernel(program, "ramp", &code);
    check(code);

    // Wrap them for bnorm.
    const engine gpu = ocl_interop::make_engine(device, context);
    const stream shared_queue = ocl_interop::make_stream(gpu, queue);
    const memory::desc data({4, 1}, memory::data_type::f32, memory::format_tag::nc);
    const memory shared_buffer = ocl_interop::make_memory(data, gpu, buffer);
    const batch_normalization_forward normalize(
        {gpu, prop_kind::forward_inference, data, data, 1e-5F, normalization_flags::none});

    // Our kernel, then bnorm's, then the read: the host waits only for the last.
    const size_t count = 4;
    cl_event filled = nullptr;
    check(clSetKernelArg(ramp, 0, sizeof(cl_mem), &buffer));
    check(clEnqueueNDRangeKernel(queue, ramp, 1, nullptr, &count, nullptr, 0, nullptr, &filled));
    cl_event normalized = ocl_interop::execute(
        normalize, shared_queue, {{BNORM_ARG_SRC, shared_buffer}, {BNORM_ARG_DST, shared_buffer}},
        {filled});
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 1, &normalized,
                              nullptr));
    std::printf("%.3f %.3f %.3f %.3f\n", values[0], values[1], values[2], values[3]);

    clReleaseEvent(normalized);
    clReleaseEvent(filled);
    clReleaseKernel(ramp);
    clReleaseProgram(program);
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

}  // namespace

int main() {
    try {
        run();
        return 0;
    } catch (const std::exception &failure) {
        std::fprintf(stderr, "%s\n", failure.what());
        return 1;
    }
}
