// The 8-bit floats: every value, every tie, and saturation.
#include <cmath>

#include "support/checks.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

Values all_256_values(Type type) {
    Values values;
    for (unsigned bits = 0; bits <= 0xff; ++bits) {
        const auto element = static_cast<uint8_t>(bits);
        values.push_back(decode(type, &element));
    }
    return values;
}

// Each value, the midpoint above it, and that one's neighbours in `wide`; and what is out of range.
Values around_ties(Type type, Type wide) {
    Values values{1e-30, -1e-45F, 1e5, -3e38F, INFINITY, -INFINITY, NAN};
    for (const double value : all_256_values(type)) {
        if (!std::isfinite(value)) continue;
        const double tie = value + std::copysign(rounding_error(type, value), value);
        const double step = 2 * rounding_error(wide, tie);
        values.insert(values.end(), {value, tie - step, tie, tie + step});
    }
    for (double &value : values) value = round_to(wide, value);
    return values;
}

Expected exactly(const Values &values, Type type) {
    Expected expected;
    for (const double value : values) expected.add({round_to(type, value), 0});
    return expected;
}

void check_reorder(const Values &values, Type from_type, Type to_type) {
    const Dims dims{static_cast<int64_t>(values.size())};
    const Tensor from({dims, from_type, Tag::x}, values);
    bnorm::reorder::primitive_desc desc(engine(), {dims, from_type, Tag::x}, engine(),
                                        {dims, to_type, Tag::x});
    do {
        INFO(desc.impl_info_str() << ", from " << text_of(desc.src_desc()) << " to "
                                  << text_of(desc.dst_desc()));
        const Tensor to(desc.dst_desc());
        bnorm::reorder(desc).execute(stream(), from.memory(), to.memory());
        check_values(to.values(), exactly(values, to_type));
    } while (bnorm_primitive_desc_next_impl(desc.get()) == bnorm_success);
}

// RMS normalization of ones, whose dst is its scale.
Problem scale_as(Type type, const Values &scale) {
    const Dims dims{1, static_cast<int64_t>(scale.size())};
    Problem problem({dims, Type::f32, Tag::ab});
    problem.layer = true;
    problem.pass = Pass::forward_inference;
    problem.flags = Flags::rms_norm | Flags::use_scale;
    problem.epsilon = 0;
    problem.dst = {dims, type, Tag::ab};
    problem.inputs = {{BNORM_ARG_SRC, Values(scale.size(), 1)}, {BNORM_ARG_SCALE, scale}};
    return problem;
}

}  // namespace

TEST_CASE("Reorders widen all 256 values of an 8-bit float, and narrow at every tie", "[kernels]") {
    const Type type = GENERATE(Type::f8_e4m3, Type::f8_e5m2);
    for (const Type wide : {Type::f32, Type::bf16, Type::f16, Type::f64}) {
        check_reorder(all_256_values(type), type, wide);
        check_reorder(around_ties(type, wide), wide, type);
    }
    check_reorder(all_256_values(type), type,
                  type == Type::f8_e4m3 ? Type::f8_e5m2 : Type::f8_e4m3);
    check_reorder({17, 19, -2147483648.0, 16777217}, Type::s32, type);
}

TEST_CASE("A normalization rounds to them once, and saturates", "[kernels]") {
    const Values scale{17, 19, 448, 500, 1000, -1e5, 1.0626F};
    for (const auto &[type, expected] :
         {std::pair(Type::f8_e4m3, Values{16, 20, 448, 448, 448, -448, 1.125}),
          std::pair(Type::f8_e5m2, Values{16, 20, 448, 512, 1024, -57344, 1})}) {
        const Values &known = expected;
        for_each_implementation(scale_as(type, scale), [&](const ValuesByArgument &outputs) {
            CHECK(outputs.at(BNORM_ARG_DST) == known);
        });

        // With a power of two of ones, the mean square is exact on every engine.
        Values ties = around_ties(type, Type::f32);
        ties.resize(1024);
        const Expected rounded = exactly(ties, type);
        for_each_implementation(scale_as(type, ties), [&](const ValuesByArgument &outputs) {
            check_values(outputs.at(BNORM_ARG_DST), rounded);
        });
    }
}

TEST_CASE("An 8-bit float has no zero point, and is no type for batch normalization") {
    const Desc bytes({4, 4}, Type::f8_e4m3, Tag::ab);
    const Desc floats({4, 4}, Type::f32, Tag::ab);
    bnorm::primitive_attr attr;
    attr.set_zero_points_mask(BNORM_ARG_DST, 0);
    check_invalid([&] { bnorm::reorder::primitive_desc(engine(), floats, engine(), bytes, attr); },
                  {"zero point", "f8_e4m3"});
    check_unimplemented([&] { Problem(bytes).forward_desc(); }, {"src_desc", "f8_e4m3"});
}
