// What only the OpenCL engine has: interoperability, transfers, its program cache, and faults.
//
// The library prefers OpenCL functions that the process already has. So the few defined here see
// each of its calls, and can make them fail.
#include <dlfcn.h>

#include <bnorm_ocl.hpp>
#include <clocale>
#include <cstring>
#include <locale>

#include "support/oracle.hpp"
#include "support/refusal.hpp"

using namespace test;
using namespace bnorm::ocl_interop;

namespace {

struct Spy {
    int builds = 0;
    int buffers = 0;
    int waits = 0;
    int launches = 0;
    bool hide_f64 = false;
    bool spoil_builds = false;
    bool lose_device = false;
    bool keep_buffers = false;
    size_t kernel_group_limit = 0;
} spy;

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

const Desc column({4, 1}, Type::f32, Tag::nc);

bnorm::engine fresh_engine() { return {bnorm::engine::kind::gpu, 0}; }

bnorm::primitive normalizer(const bnorm::engine &gpu, const Desc &data = column) {
    return ForwardDesc(gpu, Pass::forward_inference, data, data, 0, Flags::none);
}

Problem random_problem(const Dims &dims, Layout layout) {
    Problem problem(describe(dims, Type::f32, layout));
    problem.fill_the_rest(0);
    return problem;
}

cl_mem buffer_with(cl_context context, std::vector<float> values) {
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, values.size() * sizeof(float),
                          values.data(), nullptr);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                      const char *options, void(CL_CALLBACK *notify)(cl_program, void *),
                      void *user) {
    ++spy.builds;
    const std::string used = std::string(options) + (spy.spoil_builds ? " -Dlargest=@" : "");
    return REAL(clBuildProgram)(program, count, devices, used.c_str(), notify, user);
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
    if (spy.lose_device) return CL_DEVICE_NOT_AVAILABLE;
    if (spy.kernel_group_limit > 0 && *local > spy.kernel_group_limit) {
        return CL_INVALID_WORK_GROUP_SIZE;
    }
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, count, waits,
                                        event);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value,
                       size_t *size_out) {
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

TEST_CASE("An execution on the caller's objects waits for its events, and does not block") {
    cl_device_id device = get_device(engine());
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(
        context, device, GENERATE(0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), nullptr);
    if (queue == nullptr) {
        WARN("Skipped: the device has no out-of-order queues.");
        return;
    }
    // Long enough for three launches, which an out-of-order queue must not reorder.
    const Desc data({1 << 16, 1}, Type::f32, Tag::nc);
    std::vector<float> values(1 << 16);
    cl_mem buffer = buffer_with(context, values);
    for (size_t i = 0; i < values.size(); ++i) values[i] = i % 2 == 0 ? 5 : 9;

    const bnorm::engine gpu = make_engine(device, context);
    const bnorm::stream shared = make_stream(gpu, queue);
    const bnorm::memory memory = make_memory(data, gpu, buffer);
    const bnorm::primitive primitive = normalizer(gpu, data);
    CHECK((get_context(gpu) == context && get_command_queue(shared) == queue &&
           get_mem_object(memory) == buffer));
    CHECK(get_memory_kind(memory) == memory_kind::buffer);

    cl_event gate = clCreateUserEvent(context, nullptr);
    cl_event written = nullptr;
    const size_t bytes = data.get_size();
    clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, bytes, values.data(), 1, &gate, &written);
    // The library must hold its own references.
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);

    const Spy before = spy;
    cl_event done =
        execute(primitive, shared, {{BNORM_ARG_SRC, memory}, {BNORM_ARG_DST, memory}}, {written});
    CHECK((spy.builds == before.builds && spy.buffers == before.buffers &&
           spy.waits == before.waits));
    cl_int state = CL_COMPLETE;
    clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr);
    CHECK(state > CL_RUNNING);

    clSetUserEventStatus(gate, CL_COMPLETE);
    std::vector<float> result(values.size());
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, result.data(), 1, &done, nullptr);
    check_values({result.front(), result.back()}, {{-1, 1}, {1e-5, 1e-5}});
    for (cl_event event : {gate, written, done}) clReleaseEvent(event);
}

TEST_CASE("Objects of another context or engine are refused") {
    const bnorm::engine other = fresh_engine();
    const bnorm::engine cpu(bnorm::engine::kind::cpu, 0);
    const bnorm::memory foreign(column, other);
    const bnorm::memory own(column, engine());
    const auto run_on = [&](const bnorm::memory &src) {
        return [=] {
            normalizer(engine()).execute(stream(), {{BNORM_ARG_SRC, src}, {BNORM_ARG_DST, own}});
        };
    };
    check_invalid([&] { make_memory(column, engine(), get_mem_object(foreign)); },
                  {"cl_mem", "another context"});
    check_invalid([&] { make_stream(other, get_command_queue(stream())); },
                  {"queue", "another context"});
    check_invalid([&] { get_context(cpu); }, {"CPU engine"});
    check_invalid(run_on(foreign), {"BNORM_ARG_SRC", "another engine"});
    check_invalid(run_on(bnorm::memory(column, cpu)), {"BNORM_ARG_SRC", "another engine"});
    check_unimplemented([&] { make_memory(column, engine(), memory_kind::usm); },
                        {"memory_kind is 0"});
    check_unimplemented([&] { bnorm::reorder(foreign, own); }, {"different contexts"});
}

TEST_CASE("A buffer that is too small, or overlaps through its parent, is refused") {
    const bnorm::memory small({{3}, Type::f32, Tag::x}, engine());
    const bnorm::memory own(column, engine());
    const bnorm::memory overstated = make_memory(column, engine(), get_mem_object(small));
    check_invalid(
        [&] {
            normalizer(engine()).execute(stream(),
                                         {{BNORM_ARG_SRC, own}, {BNORM_ARG_DST, overstated}});
        },
        {"BNORM_ARG_DST", "12 bytes", "16"});

    const Desc data({2048, 1}, Type::f32, Tag::nc);
    const bnorm::memory parent({{4096}, Type::f32, Tag::x}, engine());
    const cl_buffer_region region{4096, data.get_size()};
    cl_mem part = clCreateSubBuffer(get_mem_object(parent), 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &region, nullptr);
    const bnorm::memory src = make_memory(data, engine(), get_mem_object(parent));
    const bnorm::memory dst = make_memory(data, engine(), part);
    clReleaseMemObject(part);
    check_invalid(
        [&] {
            normalizer(engine(), data)
                .execute(stream(), {{BNORM_ARG_SRC, src}, {BNORM_ARG_DST, dst}});
        },
        {"overlaps", "-4096 bytes"});
}

TEST_CASE("A tensor goes to the device and back through any layout and type") {
    const Dims dims{2, 5, 3};
    const Desc plain(dims, Type::f32, Tag::ncw);
    const Desc device_md = GENERATE(true, false) ? plain : Desc(dims, Type::bf16, Tag::nCw8c);
    const Desc host_md = GENERATE(true, false)
                             ? plain
                             : Desc({3, 5, 4}, Type::f32, Tag::ncw).submemory_desc(dims, {1, 0, 1});
    const bnorm::engine cpu(bnorm::engine::kind::cpu, 0);
    std::vector<float> sent(60, -1);
    std::vector<float> received = sent;
    Values values;
    const Dims strides = host_md.get_strides();
    for (int i = 0; i < 30; ++i) {
        values.push_back(i);
        sent[host_md.get_submemory_offset() + i / 15 * strides[0] + i / 3 % 5 * strides[1] +
             i % 3] = static_cast<float>(i);
    }

    const bnorm::memory from(host_md, cpu, sent.data());
    const bnorm::memory back(host_md, cpu, received.data());
    const Tensor on_device(device_md);
    bnorm::reorder(from, on_device.memory()).execute(stream(), from, on_device.memory());
    bnorm::reorder(on_device.memory(), back).execute(stream(), on_device.memory(), back);
    CHECK(on_device.values() == values);
    CHECK(on_device.is_tidy());
    CHECK(received == sent);
}

TEST_CASE("A new shape compiles nothing") {
    const bnorm::engine gpu = fresh_engine();
    const int at_start = spy.builds;
    CHECK(bnorm::batch_normalization_forward::check_support(gpu, Pass::forward, column, column, 0,
                                                            Flags::none));
    CHECK(spy.builds == at_start);
    for (const Layout layout : {Layout::plain, Layout::channels_last, Layout::blocked16}) {
        for (const Dims &dims : {Dims{2, 3, 7, 7}, Dims{32, 64, 56, 56}, Dims{5, 12, 6}}) {
            normalizer(gpu, describe(dims, Type::f32, layout));
        }
    }
    CHECK(spy.builds == at_start + 1);
}

TEST_CASE("A device without f64 declines such tensors, and still merges moments") {
    spy.hide_f64 = true;
    const bnorm::engine gpu = fresh_engine();
    spy.hide_f64 = false;
    check_unimplemented([&] { normalizer(gpu, {{4, 1}, Type::f64, Tag::nc}); }, {"no f64"});
    CHECK(std::string(bnorm::moments_merge::primitive_desc(gpu, 2, 3).impl_info_str()) ==
          "ocl:two_floats");
}

TEST_CASE("Rows take one launch, and gradients that are left out take none") {
    Problem problem({{64, 768}, Type::f32, Tag::ab});
    problem.layer = true;
    problem.flags = Flags::use_scale | Flags::use_shift;
    problem.fill_the_rest(0);
    const Call forward(problem.forward_desc(), problem.inputs);
    Call backward(problem.backward_desc(problem.forward_desc()), problem.inputs);
    backward.take_saved_state(forward);
    const auto launches_of = [](const Call &call) {
        const int before = spy.launches;
        call.run();
        return spy.launches - before;
    };
    CHECK(launches_of(forward) == 1);
    CHECK(launches_of(backward) == 2);
    backward.tensors.erase(BNORM_ARG_DIFF_SCALE);
    backward.tensors.erase(BNORM_ARG_DIFF_SHIFT);
    CHECK(launches_of(backward) == 1);
    stream().wait();
}

TEST_CASE("A failed build gives the compiler's message, and can be tried again") {
    const bnorm::engine gpu = fresh_engine();
    spy.spoil_builds = true;
    check_throws([&] { normalizer(gpu); }, bnorm_runtime_error,
                 {"clBuildProgram", "CL_BUILD_PROGRAM_FAILURE", "error"});
    spy.spoil_builds = false;
    CHECK(normalizer(gpu));
}

TEST_CASE("A lost device and a buffer past its limit give a status") {
    const Problem problem = random_problem({4, 3, 5}, Layout::plain);
    const Call call(problem.forward_desc(), problem.inputs);
    spy.lose_device = true;
    check_throws([&] { call.run(); }, bnorm_runtime_error,
                 {"clEnqueueNDRangeKernel", "CL_DEVICE_NOT_AVAILABLE"});
    check_throws([&] { stream().wait(); }, bnorm_runtime_error,
                 {"clFinish", "CL_OUT_OF_RESOURCES"});
    spy.lose_device = false;
    CHECK_NOTHROW(call.run());
    check_throws(
        [] {
            bnorm::memory({{int64_t{1} << 44}, Type::u8, Tag::x}, engine());
        },
        bnorm_out_of_memory, {"17592186044416 bytes", "CL_DEVICE_MAX_MEM_ALLOC_SIZE"});
}

TEST_CASE("Results have the same bits from run to run") {
    const Problem problem =
        random_problem({16, 24, 28, 28}, GENERATE(Layout::plain, Layout::channels_last));
    for (const std::string &implementation : problem.implementations()) {
        CHECK((run(problem, implementation) == run(problem, implementation)));
    }
}

// The hidden tests below must come before the shared engine has compiled anything. CTest gives
// each a process.

TEST_CASE("Kernels keep to their own limit on work-groups", "[.group_limit]") {
    spy.kernel_group_limit = std::stoul(std::getenv("BNORM_TEST_GROUP_LIMIT"));
    for (const Dims &dims : {Dims{1, 3, 1, 4}, Dims{5, 33, 1, 4}, Dims{40, 3, 15, 15}}) {
        check_every_implementation(random_problem(dims, Layout::channels_last));
    }
}

TEST_CASE("A locale with a decimal comma and digit groups changes nothing", "[.locale]") {
    struct Continental : std::numpunct<char> {
        char do_decimal_point() const override { return ','; }
        char do_thousands_sep() const override { return '.'; }
        std::string do_grouping() const override { return "\3"; }
    };
    std::locale::global(std::locale(std::locale::classic(), new Continental));
    if (std::setlocale(LC_ALL, "de_DE.UTF-8") == nullptr) {
        WARN("Skipped the C locale: de_DE.UTF-8 is not installed.");
    }
    check_every_implementation(random_problem({3, 1200, 2}, Layout::channels_last));
}

// Small enough for Oclgrind, which interprets each instruction.
TEST_CASE("Every kernel, in every phase", "[.every_kernel]") {
    // Oclgrind 21.10 reports initialized memory as uninitialized when a new buffer takes the
    // place of a released one.
    spy.keep_buffers = true;
    const Type type = GENERATE(Type::f32, Type::bf16, Type::f16);
    const Flags flags = Flags::use_scale | Flags::use_shift |
                        GENERATE(Flags::none, Flags::fuse_norm_add_relu, Flags::use_global_stats);
    for (const Desc &data :
         {describe({3, 2, 5}, type, Layout::plain), describe({2, 3, 12}, type, Layout::plain),
          describe({5, 1, 128}, type, Layout::plain), describe({70, 12}, type, Layout::plain),
          describe({2, 9, 3}, type, Layout::blocked8)}) {
        Problem problem(data);
        problem.flags = flags;
        problem.fill_the_rest(0);
        check_every_implementation(problem);
    }
    const Tensor from(describe({2, 3, 2}, type, Layout::plain), Values(12, 3));
    const Tensor to(describe({2, 3, 2}, Type::s8, Layout::blocked8));
    bnorm::reorder(from.memory(), to.memory()).execute(stream(), from.memory(), to.memory());
    CHECK(to.values() == Values(12, 3));
}

TEST_CASE("Layer normalization, and the other types and options", "[.every_kernel]") {
    spy.keep_buffers = true;
    const Type type = GENERATE(Type::f32, Type::bf16, Type::f64);
    for (const Dims &dims : {Dims{3, 2, 5}, Dims{2, 3, 8}, Dims{1, 2, 200}}) {
        for (const std::vector<int> &axes : {std::vector{1}, std::vector{2}}) {
            Problem problem(describe(dims, type, Layout::plain));
            problem.axes = axes;
            problem.layer = true;
            problem.flags = Flags::use_scale | Flags::use_shift;
            problem.fill_the_rest(0);
            check_every_implementation(problem);
        }
    }
    Problem problem(describe({3, 4, 2}, type, Layout::channels_last));
    problem.dst = describe({3, 4, 2}, Type::f16, Layout::channels_last);
    problem.axes = {0};
    problem.flags = Flags::use_scale | Flags::use_inv_std | Flags::update_running_stats;
    problem.post_op = relu6();
    problem.scale_shift_type = Type::f16;
    problem.fill_the_rest(0);
    check_every_implementation(problem);
}
