// What only the OpenCL engine has: interoperability, transfers, its program cache, and faults.
#include <bnorm_ocl.hpp>
#include <clocale>
#include <cmath>
#include <locale>

#include "opencl_spy.hpp"
#include "support/checks.hpp"
#include "support/refusal.hpp"
#include "support/skip.hpp"

using namespace test;
using namespace bnorm::ocl_interop;

namespace {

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

void check_events_on_a_queue_with(cl_command_queue_properties properties) {
    cl_device_id device = get_device(engine());
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, properties, nullptr);
    if (queue == nullptr && properties != 0) skip("the device has no out-of-order queues.");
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

}  // namespace

TEST_CASE("An execution on the caller's objects waits for its events, and does not block") {
    check_events_on_a_queue_with(0);
}

TEST_CASE("So does one on a queue that is out of order", "[.out_of_order]") {
    check_events_on_a_queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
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

TEST_CASE("A new batch size or sequence length compiles nothing") {
    const bnorm::engine gpu = fresh_engine();
    const int at_start = spy.builds;
    CHECK(bnorm::batch_normalization_forward::check_support(gpu, Pass::forward, column, column, 0,
                                                            Flags::none));
    CHECK(spy.builds == at_start);
    const auto create_for = [&](int64_t n) {
        for (const Layout layout : {Layout::plain, Layout::channels_last, Layout::blocked16}) {
            for (const Dims &dims : {Dims{n, 3, 7, 7}, Dims{n, 64, 56, 56}, Dims{n, 1, 35}})
                normalizer(gpu, describe(dims, Type::f32, layout));
        }
        const Desc rows({2, n, 768}, Type::f32, Tag::abc);
        bnorm::layer_normalization_forward({gpu, Pass::forward, rows, rows, 0, Flags::none});
    };
    create_for(2);
    const int builds = spy.builds;
    CHECK(builds <= at_start + 5);
    for (const int64_t n : {1, 3, 32, 1000}) create_for(n);
    CHECK(spy.builds == builds);
}

TEST_CASE("A queue that is in order gets no wait list, and one event only for a scratchpad") {
    const bool shares_channels = GENERATE(false, true);
    const Problem problem = random_problem({shares_channels ? 1 << 16 : 8, 4}, Layout::plain);
    const Call call(problem.forward_desc(), problem.inputs);
    const Spy before = spy;
    call.run();
    call.run();
    CHECK(spy.launches - before.launches == (shares_channels ? 6 : 2));
    CHECK(spy.events - before.events == (shares_channels ? 2 : 0));
    CHECK(spy.wait_lists == before.wait_lists);
    stream().wait();
}

TEST_CASE("A cache blob spares another engine the compiling") {
    const auto desc_on = [](const bnorm::engine &gpu, int64_t rows) {
        const Desc data({rows, 4}, Type::f32, Tag::ab);
        return bnorm::layer_normalization_forward::primitive_desc(gpu, Pass::forward_inference,
                                                                  data, data, 1e-5F, Flags::none);
    };
    const auto first = desc_on(engine(), 1);
    const std::vector<uint8_t> blob = bnorm::primitive(first).get_cache_blob();

    const bnorm::engine other = fresh_engine();
    const auto second = desc_on(other, 3);
    CHECK(second.get_cache_blob_id() == first.get_cache_blob_id());
    const int before = spy.compilations;
    const bnorm::layer_normalization_forward restored(second, blob);
    CHECK(spy.compilations == before);

    const bnorm::memory memory(second.src_desc(), other);
    auto *values = memory.map_data<float>();
    for (int i = 0; i < 12; ++i) values[i] = static_cast<float>(i);
    memory.unmap_data(values);
    bnorm::stream queue(other);
    restored.execute(queue, {{BNORM_ARG_SRC, memory}, {BNORM_ARG_DST, memory}});
    queue.wait();
    values = memory.map_data<float>();
    check_repeats(Values(values, values + 12), y4);
    memory.unmap_data(values);
    CHECK_NOTHROW(bnorm::primitive(desc_on(fresh_engine(), 2), restored.get_cache_blob()));
}

TEST_CASE("A cache blob that is damaged or from elsewhere is refused") {
    const bnorm::primitive primitive = bnorm::moments_merge({engine(), 2, 3});
    const auto *desc = primitive.get_primitive_desc();
    const std::vector<uint8_t> blob = primitive.get_cache_blob();
    for (const size_t at : {size_t{0}, size_t{9}, blob.size() / 2, blob.size() - 1}) {
        std::vector<uint8_t> damaged = blob;
        damaged[at] ^= 1;
        check_invalid([&] { bnorm::primitive(desc, damaged); }, {"cache_blob", "damaged"});
        damaged = {blob.data(), blob.data() + std::max(at, size_t{1})};
        check_invalid([&] { bnorm::primitive(desc, damaged); },
                      {"cache_blob", "as it was written"});
    }
    check_invalid([&] { bnorm::primitive(desc, {}); }, {"size is 0"});
    const ForwardDesc other(engine(), Pass::forward_inference, column, column, 0, Flags::none);
    check_invalid([&] { bnorm::primitive(other, blob); }, {"another primitive"});

    std::vector<uint8_t> room(blob.size() - 1);
    size_t size = room.size();
    CHECK(bnorm_primitive_get_cache_blob(primitive.get(), &size, room.data()) ==
          bnorm_invalid_arguments);
    CHECK(room == std::vector<uint8_t>(size));

    spy.texts[GENERATE(CL_DEVICE_NAME, CL_DRIVER_VERSION)] = "something else";
    check_invalid([&] { bnorm::primitive(desc, blob); }, {"cache_blob is for", "something else"});
    spy.texts.clear();
}

TEST_CASE("An embedded device needs 64-bit integers") {
    const auto create = [] { make_engine(get_device(engine()), get_context(engine())); };
    create();
    spy.texts = {{CL_DEVICE_PROFILE, "EMBEDDED_PROFILE"}, {CL_DEVICE_EXTENSIONS, "cl_khr_icd"}};
    check_invalid(create, {"embedded profile", "64-bit integers"});
    spy.texts[CL_DEVICE_EXTENSIONS] = "cl_khr_icd cles_khr_int64";
    CHECK_NOTHROW(create());
    spy.texts.clear();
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
    // Variances take a launch of their own, which checks them.
    const int for_variances = GENERATE(0, 1);
    problem.flags = Flags::use_scale | Flags::use_shift;
    if (for_variances == 0) problem.flags |= Flags::use_inv_std;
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
    CHECK(launches_of(backward) == 2 + for_variances);
    backward.tensors.erase(BNORM_ARG_DIFF_SCALE);
    backward.tensors.erase(BNORM_ARG_DIFF_SHIFT);
    CHECK(launches_of(backward) == 1 + for_variances);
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
    for (const Dims &dims : {Dims{70, 32}, Dims{70, 800}, Dims{5, 5120}, Dims{9, 1023}}) {
        Problem rows({dims, Type::f32, Tag::ab});
        rows.layer = true;
        rows.flags = Flags::use_scale | Flags::use_shift;
        rows.fill_the_rest(0);
        check_every_implementation(rows);
    }
}

TEST_CASE("Each device that is left out says why", "[.objections]") {
    spy.texts = {{CL_DEVICE_NAME, "Abacus"}, {CL_DEVICE_VERSION, "OpenCL 1.1 beads"}};
    CHECK(bnorm::engine::get_count(bnorm::engine::kind::gpu) == 0);
    CHECK(std::string(bnorm::get_last_error()).find("there is no GPU engine: Abacus") == 0);
    check_invalid(fresh_engine, {"gpu engines, 0", "Abacus was left out because it is older"});
}

TEST_CASE("Flushing denormals leaves normal results right", "[.flushing]") {
    spy.flush_denormals = true;
    Problem denormal = column_of({1, -1});
    denormal.flags = Flags::use_scale;
    denormal.inputs[BNORM_ARG_SCALE] = {1e-40F};
    denormal.fill_the_rest(0);
    if (run(denormal, "").at(BNORM_ARG_DST)[0] != 0) skip("the device keeps its denormals.");

    Problem problem(
        describe({2, 4, 40}, Type::f32, GENERATE(Layout::plain, Layout::channels_last)));
    problem.layer = GENERATE(false, true);
    problem.flags = Flags::use_scale | Flags::use_inv_std;
    problem.inputs[BNORM_ARG_SCALE] = Values(problem.layer ? 40 : 4, 0.01F);
    problem.fill(BNORM_ARG_SRC,
                 [](int64_t c, int64_t position) { return 1e37 * std::sin(c + position); });
    problem.fill(BNORM_ARG_DIFF_DST,
                 [](int64_t c, int64_t position) { return 1e30 * std::cos(c * position); });
    problem.fill_the_rest(0);
    const ForwardTruth truth = forward_oracle(problem);

    // The same problem with numbers of order 1 has gradients that differ by one factor.
    Problem tame = problem;
    for (double &x : tame.inputs[BNORM_ARG_SRC]) x *= 0x1p-122;
    for (double &g : tame.inputs[BNORM_ARG_DIFF_DST]) g *= 0x1p-100;
    tame.epsilon = 0;
    Values diff_src = run(tame, "").at(BNORM_ARG_DIFF_SRC);
    for (double &g : diff_src) g *= 0x1p-22;
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        check_values(out.at(BNORM_ARG_DST), truth.outputs.at(BNORM_ARG_DST));
        check_values(out.at(BNORM_ARG_DIFF_SRC),
                     {diff_src, Values(diff_src.size(), 5e-8 * 0x1p-22)});
    });
}

TEST_CASE("A locale with a decimal comma and digit groups changes nothing", "[.locale]") {
    struct Continental : std::numpunct<char> {
        char do_decimal_point() const override { return ','; }
        char do_thousands_sep() const override { return '.'; }
        std::string do_grouping() const override { return "\3"; }
    };
    std::locale::global(std::locale(std::locale::classic(), new Continental));
    const bool has_c_locale = std::setlocale(LC_ALL, "de_DE.UTF-8") != nullptr;
    check_every_implementation(random_problem({3, 1200, 2}, Layout::channels_last));
    if (!has_c_locale)
        skip("only the C++ locale was tested, because de_DE.UTF-8 is not installed.");
}
