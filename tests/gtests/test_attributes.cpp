// The attributes and settings that programs written for oneDNN set whatever their primitive.
#include "support/checks.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

void describe_copy(const bnorm::primitive_attr &attr) {
    const Desc data({2, 4}, Type::s8, Tag::nc);
    bnorm::reorder::primitive_desc(engine(), data, engine(), data, attr);
}

}  // namespace

TEST_CASE("Modes are read back, and those that would change a result are refused") {
    bnorm::primitive_attr attr;
    attr.set_accumulation_mode(bnorm::accumulation_mode::relaxed);
    CHECK(attr.get_accumulation_mode() == bnorm::accumulation_mode::relaxed);
    CHECK_NOTHROW(describe_copy(attr));
    attr.set_accumulation_mode(bnorm::accumulation_mode::f16);
    check_unimplemented([&] { describe_copy(attr); }, {"accumulation mode f16"});
    check_invalid([&] { attr.set_accumulation_mode(static_cast<bnorm::accumulation_mode>(6)); },
                  {"mode is 6"});

    attr = {};
    attr.set_rounding_mode(BNORM_ARG_DST, bnorm::rounding_mode::stochastic);
    CHECK(attr.get_rounding_mode(BNORM_ARG_DST) == bnorm::rounding_mode::stochastic);
    CHECK(attr.get_rounding_mode(BNORM_ARG_SRC) == bnorm::rounding_mode::environment);
    check_unimplemented([&] { describe_copy(attr); }, {"stochastic"});
    check_invalid([&] { attr.set_rounding_mode(BNORM_ARG_SRC, bnorm::rounding_mode::stochastic); },
                  {"arg is 1"});
    attr.set_rounding_mode(BNORM_ARG_DST, bnorm::rounding_mode::environment);
    CHECK_NOTHROW(describe_copy(attr));

    attr.set_fpmath_mode(bnorm::fpmath_mode::f16, true);
    bnorm::fpmath_mode mode{};
    bool covers_integers = false;
    attr.get_fpmath_mode(mode, covers_integers);
    CHECK((mode == bnorm::fpmath_mode::f16 && covers_integers));
    check_unimplemented([&] { describe_copy(attr); }, {"f16 to integers"});
}

TEST_CASE("Process-wide settings are checked and read back") {
    REQUIRE(bnorm::set_default_fpmath_mode(bnorm::fpmath_mode::bf16) == bnorm::status::success);
    CHECK(bnorm::primitive_attr().get_fpmath_mode() == bnorm::fpmath_mode::bf16);
    bnorm::set_default_fpmath_mode(bnorm::fpmath_mode::strict);
    bnorm::set_cpu_isa_hints(bnorm::cpu_isa_hints::prefer_ymm);
    CHECK(bnorm::get_cpu_isa_hints() == bnorm::cpu_isa_hints::prefer_ymm);
    bnorm::set_primitive_cache_capacity(7);
    CHECK(bnorm::get_primitive_cache_capacity() == 7);
    check_invalid([] { bnorm::set_primitive_cache_capacity(-1); }, {"capacity is -1"});
    check_refusal(bnorm_set_jit_profiling_flags(64), bnorm_invalid_arguments, {"flags is 64"});
}

TEST_CASE("Scales and zero points may have narrow types") {
    const Type scale_type = GENERATE(Type::bf16, Type::f16);
    const Type point_type = GENERATE(Type::s8, Type::u8);
    bnorm::primitive_attr attr;
    attr.set_scales(BNORM_ARG_SRC, 2, {1, 1}, scale_type);
    attr.set_zero_points(BNORM_ARG_SRC, 0, {}, point_type);
    const Tensor from({{2, 2}, Type::s8, Tag::nc}, {4, 5, 6, 7});
    const Tensor to({{2, 2}, Type::f32, Tag::nc});
    const Tensor scales({{2}, scale_type, Tag::x}, {0.5, 2});
    const Tensor point({{1}, point_type, Tag::x}, {3});
    bnorm::reorder(from.memory(), to.memory(), attr)
        .execute(stream(), {{BNORM_ARG_FROM, from.memory()},
                            {BNORM_ARG_TO, to.memory()},
                            {BNORM_ARG_ATTR_SCALES | BNORM_ARG_SRC, scales.memory()},
                            {BNORM_ARG_ATTR_ZERO_POINTS | BNORM_ARG_SRC, point.memory()}});
    CHECK(to.values() == Values{0.5, 4, 1.5, 8});
}

TEST_CASE("Other forms of scales are refused by name") {
    bnorm::primitive_attr attr;
    check_invalid([&] { attr.set_scales(BNORM_ARG_SRC, 0, {}, Type::s8); }, {"data_type is s8"});
    check_invalid([&] { attr.set_zero_points(BNORM_ARG_SRC, 0, {}, Type::f32); },
                  {"data_type is f32"});
    check_invalid([&] { attr.set_scales(BNORM_ARG_SRC, 3, {2}); }, {"ndims is 1"});
    check_invalid([&] { attr.set_scales(BNORM_ARG_SRC, 3, {1, 0}); }, {"group_dims[1] is 0"});
    check_invalid([&] { attr.set_scales(BNORM_ARG_SRC, 1, {}, Type::f32, true); }, {"mask is 1"});
    CHECK_NOTHROW(describe_copy(attr));
    attr.set_scales(BNORM_ARG_SRC, 3, {1, 2});
    check_unimplemented([&] { describe_copy(attr); }, {"scales in groups"});
    attr.set_scales(BNORM_ARG_SRC, 0, {}, Type::f32, true);
    check_unimplemented([&] { describe_copy(attr); }, {"scales on the host"});
    attr.set_scales(BNORM_ARG_SRC, 0, {}, Type::f32, false, bnorm::quantization_mode::dynamic_mx);
    check_unimplemented([&] { describe_copy(attr); }, {"dynamic"});
}

TEST_CASE("A PReLU's mask is read back and checked") {
    bnorm::post_ops ops;
    ops.append_prelu(4);
    int mask = 0;
    ops.get_params_prelu(0, mask);
    CHECK((mask == 4 && ops.kind(0) == bnorm::primitive::kind::prelu));
    check_invalid([&] { ops.append_prelu(-1); }, {"mask is -1"});
    bnorm::primitive_attr attr;
    attr.set_post_ops(ops);
    const Desc data({2, 4}, Type::f32, Tag::nc);
    check_invalid(
        [&] {
            bnorm::layer_normalization_forward::primitive_desc(engine(), Pass::forward, data, data,
                                                               0, Flags::none, attr);
        },
        {"mask 4", "2 axes"});
}
