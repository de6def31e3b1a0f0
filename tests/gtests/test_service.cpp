// Engines, attributes, names and settings.
#include <string>

#include "support/refusal.hpp"

using namespace test;

TEST_CASE("There is one CPU engine") {
    using bnorm::engine;
    CHECK(engine::get_count(engine::kind::cpu) == 1);
    CHECK(engine(engine::kind::cpu, 0).get_kind() == engine::kind::cpu);
    check_invalid([] { engine(engine::kind::cpu, 1); }, {"index is 1"});
    check_invalid([] { engine(engine::kind::any, 0); }, {"kind is 0"});
    check_invalid([] { engine(engine::kind::gpu, engine::get_count(engine::kind::gpu)); },
                  {"gpu engines"});
}

TEST_CASE("A failed creation leaves the handle alone, and null is refused by name") {
    bnorm_memory_desc_t md = nullptr;
    bnorm_primitive_desc_t desc = nullptr;
    const auto invalid = bnorm_invalid_arguments;
    const bnorm::engine cpu(bnorm::engine::kind::cpu, 0);
    check_refusal(bnorm_memory_desc_create_with_tag(&md, 2, nullptr, bnorm_f32, bnorm_nc), invalid,
                  {"dims is null"});
    check_refusal(bnorm_memory_desc_clone(nullptr, md), invalid, {"memory_desc is null"});
    check_refusal(bnorm_batch_normalization_forward_primitive_desc_create(
                      &desc, cpu.get(), bnorm_forward, nullptr, nullptr, 0, 0, nullptr),
                  invalid, {"src_desc is null"});
    check_refusal(bnorm_batch_normalization_forward_primitive_desc_create(
                      &desc, nullptr, bnorm_forward, nullptr, nullptr, 0, 0, nullptr),
                  invalid, {"engine is null"});
    CHECK(md == nullptr);
    CHECK(desc == nullptr);
    CHECK(bnorm_primitive_desc_destroy(desc) == bnorm_success);
    CHECK(bnorm_engine_destroy(nullptr) == bnorm_success);
}

TEST_CASE("Attributes keep a copy of what they are given") {
    bnorm::post_ops ops;
    ops.append_eltwise(bnorm::algorithm::eltwise_relu, 0.25F, 0);
    bnorm::primitive_attr attr;
    attr.set_post_ops(ops);
    attr.set_deterministic(true);
    attr.set_fpmath_mode(bnorm::fpmath_mode::bf16);
    while (ops.len() < 32) ops.append_sum();

    const bnorm::post_ops kept = attr.get_post_ops();
    REQUIRE(kept.len() == 1);
    bnorm::algorithm algorithm{};
    float alpha = 0;
    float beta = 1;
    kept.get_params_eltwise(0, algorithm, alpha, beta);
    CHECK(kept.kind(0) == bnorm::primitive::kind::eltwise);
    CHECK((algorithm == bnorm::algorithm::eltwise_relu && alpha == 0.25F && beta == 0));
    CHECK(attr.get_deterministic());
    CHECK(attr.get_fpmath_mode() == bnorm::fpmath_mode::bf16);

    check_throws([&] { ops.append_sum(); }, bnorm_out_of_memory, {"32"});
    check_invalid([&] { ops.get_params_eltwise(1, algorithm, alpha, beta); }, {"index is 1"});
    check_invalid([] { bnorm::post_ops().append_eltwise(bnorm::algorithm::binary_add, 0, 0); },
                  {"alg_kind"});
}

TEST_CASE("Values have names, known or not") {
    CHECK(std::string(bnorm_status2str(bnorm_unimplemented)) == "unimplemented");
    CHECK(std::string(bnorm_fmt_tag2str(bnorm_nChw16c)) == "aBcd16b");
    CHECK(std::string(bnorm_dt2str(bnorm_data_type_max)) == "unknown dt");
    CHECK(bnorm::version()->minor == BNORM_VERSION_MINOR);
}

TEST_CASE("The instruction set limit cannot change once it has been used") {
    const bnorm::cpu_isa before = bnorm::get_effective_cpu_isa();
    check_refusal(bnorm_set_max_cpu_isa(bnorm_cpu_isa_sse41), bnorm_invalid_arguments,
                  {"already fixed"});
    CHECK(bnorm::get_effective_cpu_isa() == before);
}

#if defined(__x86_64__) && defined(__GLIBC__)
TEST_CASE("The instruction set is the one that the compiler's runtime finds") {
    const bnorm::cpu_isa found = bnorm::get_effective_cpu_isa();
    CHECK((found >= bnorm::cpu_isa::avx2) == static_cast<bool>(__builtin_cpu_supports("avx2")));
    CHECK((found >= bnorm::cpu_isa::avx512_core) ==
          static_cast<bool>(__builtin_cpu_supports("avx512bw")));
    CHECK((found >= bnorm::cpu_isa::avx512_core_bf16) ==
          static_cast<bool>(__builtin_cpu_supports("avx512bf16")));
}
#endif

// Hidden, because it must have a process to itself. CTest runs it.
TEST_CASE("Setting the instruction set limit overrides the environment", "[.first_call]") {
    check_refusal(bnorm_set_max_cpu_isa(static_cast<bnorm_cpu_isa_t>(2)), bnorm_invalid_arguments,
                  {"isa is 2"});
    REQUIRE(bnorm::set_max_cpu_isa(bnorm::cpu_isa::sse41) == bnorm::status::success);
    CHECK(bnorm::set_max_cpu_isa(bnorm::cpu_isa::avx2) == bnorm::status::invalid_arguments);
    CHECK(bnorm::get_effective_cpu_isa() <= bnorm::cpu_isa::sse41);

    const bnorm::memory::desc data({2, 3}, bnorm::memory::data_type::f32,
                                   bnorm::memory::format_tag::nc);
    const bnorm::batch_normalization_forward::primitive_desc desc(
        {bnorm::engine::kind::cpu, 0}, bnorm::prop_kind::forward, data, data, 0,
        bnorm::normalization_flags::none);
    CHECK(std::string(desc.impl_info_str()).find("avx") == std::string::npos);
}

// Hidden, because it needs an environment that hides every OpenCL platform. CTest runs it.
TEST_CASE("Without OpenCL there are no GPU engines, and the CPU works", "[.no_gpu]") {
    using bnorm::engine;
    CHECK(engine::get_count(engine::kind::gpu) == 0);
    check_invalid([] { engine(engine::kind::gpu, 0); }, {"index is 0", "gpu engines, 0", "OpenCL"});
    CHECK(engine(engine::kind::cpu, 0));
}

TEST_CASE("A CPU primitive has no cache blob", "[host]") {
    const bnorm::moments_merge::primitive_desc desc(bnorm::engine(bnorm::engine::kind::cpu, 0), 2,
                                                    3);
    CHECK(desc.get_cache_blob_id().empty());
    check_unimplemented([&] { bnorm::primitive(desc).get_cache_blob(); }, {"CPU engine"});
    check_unimplemented([&] { bnorm::moments_merge(desc, {1, 2, 3}); }, {"CPU engine"});
}
