// A residual before the statistics, the roundings of language models, and a scale for each row.
#include <cmath>

#include "support/checks.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

Problem rms_of(const Dims &dims, Type type) {
    Problem problem(describe(dims, type, Layout::plain));
    problem.layer = true;
    problem.pass = Pass::forward_inference;
    problem.flags = Flags::rms_norm | Flags::use_scale;
    return problem;
}

void quantize(Problem &problem, Type type, float bound = INFINITY) {
    problem.dst = describe(problem.src.get_dims(), type, Layout::plain);
    problem.row_bound = bound;
}

Values repeated(const Values &pattern, int64_t times) {
    Values values;
    for (int64_t i = 0; i < times; ++i) values.insert(values.end(), pattern.begin(), pattern.end());
    return values;
}

}  // namespace

TEST_CASE("The sum is normalized as it is stored, unless a flag says otherwise", "[kernels]") {
    const int64_t times = GENERATE(1, 25, 2100);
    const bool unrounded = GENERATE(false, true);
    Problem problem = rms_of({1, 4 * times}, Type::bf16);
    problem.flags = Flags::rms_norm | (unrounded ? Flags::use_unrounded_sum : Flags::none);
    problem.residual = problem.sum = problem.src;
    problem.in_place = GENERATE(false, true);
    problem.inputs = {{BNORM_ARG_SRC, repeated({1, 1, 2, 3}, times)},
                      {BNORM_ARG_RESIDUAL, repeated({0x3p-8, 0x1p-8, 0x3p-8, -0x3p-8}, times)}};
    for_each_implementation(problem, [&](const ValuesByArgument &outputs) {
        CHECK(outputs.at(BNORM_ARG_SUM) == repeated({1.015625, 1, 2.015625, 2.984375}, times));
        CHECK(outputs.at(BNORM_ARG_DST)[1] == (unrounded ? 0.51953125 : 0.515625));
    });
}

TEST_CASE("An add and a normalization give the bits of the two passes", "[kernels]") {
    Problem fused(
        describe({3, 32, 5, 8}, GENERATE(Type::f32, Type::bf16, Type::f16), Layout::plain));
    fused.layer = GENERATE(false, true);
    fused.groups = fused.layer ? 0 : 4;
    if (fused.layer) fused.axes = {2, 3};
    fused.pass = Pass::forward_training;
    Problem unfused = fused;
    fused.residual = describe({3, 32, fused.layer ? 5 : 1, fused.layer ? 8 : 1},
                              fused.src.get_data_type(), Layout::plain);
    fused.fill_the_rest(0);
    unfused.inputs[BNORM_ARG_SRC] = fused.summed_src();
    for (const std::string &implementation : fused.implementations()) {
        INFO(implementation << "\n" << fused.text());
        CHECK(run(fused, implementation) == run(unfused, implementation));
    }
}

TEST_CASE("A decoder's steps match the oracle on rows of every kind", "[kernels]") {
    const int64_t length = GENERATE(6, 100, 768, 8200);
    const Type type = GENERATE(Type::f32, Type::bf16, Type::f16);
    const int variant = GENERATE(range(0, 7));
    Problem problem = rms_of({length > 1000 ? 2 : 13, length}, type);
    problem.residual = problem.sum = problem.src;
    problem.in_place = variant < 4;
    if (variant % 2 == 0) problem.normalized_type = type;
    if (variant == 1 || variant == 3) problem.flags |= Flags::add_one_to_scale;
    if (variant == 2) {
        problem.flags = Flags::use_scale | Flags::use_shift;
        problem.bias = describe({1, length}, type, Layout::plain);
    }
    if (variant == 3) problem.pass = Pass::backward;
    if (variant == 4) problem.flags |= Flags::use_unrounded_sum;
    if (variant >= 4) quantize(problem, variant == 5 ? Type::s8 : Type::f8_e4m3);
    if (variant == 6) {
        problem.row_bound.reset();
        problem.scaled = {BNORM_ARG_DST};
    }
    check_on_vector_kernels(problem, variant);
}

TEST_CASE("A row that leaves the range of f32 is added once, also in place", "[kernels]") {
    Problem problem = rms_of({5, 40}, GENERATE(Type::f32, Type::bf16));
    problem.residual = problem.sum = problem.src;
    if (GENERATE(false, true)) problem.flags |= Flags::use_unrounded_sum;
    if (GENERATE(false, true)) {
        quantize(problem, Type::s8);
    } else {
        problem.in_place = true;
    }
    problem.fill(BNORM_ARG_SRC, [](int64_t row, int64_t p) {
        return (row % 2 == 1 ? 1e30 : 1) * std::sin(row + p);
    });
    problem.inputs[BNORM_ARG_RESIDUAL] = problem.inputs[BNORM_ARG_SRC];
    check_on_vector_kernels(problem, 0);
}

TEST_CASE("Rounding before the scale ties to even", "[kernels]") {
    // The mean square of these is 4, so each is normalized to exactly half of itself.
    const Type type = GENERATE(Type::bf16, Type::f16);
    const double unit = type == Type::bf16 ? 0x1p-7 : 0x1p-10;
    Values row(64);
    double squares = 0;
    for (size_t i = 0; i < 4; ++i) squares += std::pow(row[i] = 2 + (2 * i + 1) * unit, 2);
    Problem problem = rms_of({1, 64}, Type::f32);
    problem.flags = Flags::rms_norm;
    problem.normalized_type = type;
    problem.epsilon = static_cast<float>(4 - squares / 64);
    problem.inputs[BNORM_ARG_SRC] = row;
    for_each_implementation(problem, [&](const ValuesByArgument &outputs) {
        const Values &dst = outputs.at(BNORM_ARG_DST);
        CHECK(Values(dst.begin(), dst.begin() + 4) ==
              Values{1, 1 + 2 * unit, 1 + 2 * unit, 1 + 4 * unit});
    });
}

TEST_CASE("Each row gets a scale, which is finite unless its data is not", "[kernels]") {
    const int64_t times = GENERATE(1, 25);
    Problem problem = rms_of({3, 4 * times}, Type::f32);
    quantize(problem, Type::f8_e4m3);
    Values &src = problem.inputs[BNORM_ARG_SRC] = repeated({1, 2, 4, -8}, times);
    src.resize(12 * times);
    src.back() = NAN;
    problem.inputs[BNORM_ARG_SCALE] = Values(4 * times, 1);
    for_each_implementation(problem, [&](const ValuesByArgument &outputs) {
        const Values &dst = outputs.at(BNORM_ARG_DST);
        CHECK(Values(dst.begin(), dst.begin() + 4) == Values{56, 112, 224, -448});
        CHECK(dst[4 * times] == 0);
        check_values(outputs.at(BNORM_ARG_ROW_SCALES),
                     {{0.003873757, 1.0 / (448 * 512), NAN}, {2e-9, 1e-12, 0}});
    });

    problem.inputs[BNORM_ARG_SRC] = Values(12 * times, 1);
    problem.inputs[BNORM_ARG_SCALE] = Values(4 * times, 1e-37F);
    for_each_implementation(problem, [&](const ValuesByArgument &outputs) {
        CHECK(outputs.at(BNORM_ARG_DST) == Values(12 * times, 0));
    });
}

TEST_CASE("Attributes give back the fusions that they were given") {
    const Desc data({2, 3}, Type::f32, Tag::ab);
    const Desc row({1, 3}, Type::u8, Tag::ab);
    bnorm::primitive_attr attr;
    float bound = 0;
    CHECK((!attr.get_row_scales(bound) && attr.get_mask().is_zero()));
    attr.set_residual(data, {}, data);
    attr.set_mask(row);
    attr.set_normalized_type(Type::f16);
    attr.set_row_scales(true, 3);
    Desc descs[3];
    attr.get_residual(descs[0], descs[1], descs[2]);
    CHECK((descs[0] == data && descs[1].is_zero() && descs[2] == data && attr.get_mask() == row));
    CHECK((attr.get_normalized_type() == Type::f16 && attr.get_row_scales(bound) && bound == 3));

    check_invalid([&] { attr.set_residual({}, data); }, {"residual_desc", "bias"});
    check_invalid([&] { attr.set_normalized_type(Type::s8); }, {"type is s8"});
    check_invalid([&] { attr.set_row_scales(true, NAN); }, {"upper_bound is", "positive"});
    check_unimplemented(
        [&] { bnorm::reorder::primitive_desc(engine(), data, engine(), data, attr); },
        {"a residual", "a reorder"});
}

TEST_CASE("A fusion that is wrong or not offered is refused with the reason") {
    Problem problem = rms_of({4, 6}, Type::f32);
    const auto describe_it = [&] { problem.implementations(); };
    SECTION("a residual that does not broadcast") {
        problem.residual = {{2, 6}, Type::f32, Tag::ab};
        check_invalid(describe_it, {"BNORM_ARG_RESIDUAL", "2x6", "4x6"});
    }
    SECTION("a sum that is smaller than src") {
        problem.residual = problem.sum = {{1, 6}, Type::f32, Tag::ab};
        check_invalid(describe_it, {"sum_desc", "4x6"});
    }
    SECTION("an integer residual") {
        problem.residual = {{4, 6}, Type::s8, Tag::ab};
        check_unimplemented(describe_it, {"residual_desc", "s8"});
    }
    SECTION("flags without what they are about") {
        problem.flags = GENERATE(Flags::use_unrounded_sum, Flags::add_one_to_scale);
        check_invalid(describe_it, {"flags is", "needs"});
    }
    SECTION("row scales for a float") {
        problem.row_bound = 1;
        check_unimplemented(describe_it, {"dst_desc has type f32", "row scales"});
    }
    SECTION("two kinds of scale") {
        quantize(problem, Type::s8);
        problem.scaled = {BNORM_ARG_DST};
        check_invalid(describe_it, {"row scales", "a scale for dst"});
    }
    SECTION("row scales with given statistics") {
        quantize(problem, Type::s8);
        problem.flags |= Flags::use_global_stats;
        check_unimplemented(describe_it, {"row scales", "use_global_stats"});
    }
    SECTION("training through a rounding and an activation") {
        problem.pass = Pass::backward;
        problem.normalized_type = Type::bf16;
        problem.post_op = silu();
        check_unimplemented(describe_it, {"normalized type bf16", "post-op"});
    }
    SECTION("other normalizations") {
        problem.layer = false;
        problem.flags = Flags::use_scale | Flags::add_one_to_scale;
        check_unimplemented(describe_it, {"add_one_to_scale", "layer normalization"});
        problem.residual = problem.src;
        check_unimplemented(describe_it, {"a residual", "batch normalization"});
        problem.groups = 2;
        quantize(problem, Type::s8);
        check_unimplemented(describe_it, {"row scales", "group normalization"});
    }
}
