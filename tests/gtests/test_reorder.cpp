// Copies between layouts and types.
#include <cmath>

#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

Values reordered(const Desc &from_md, const Values &values, const Desc &to_md) {
    const Tensor from(from_md, values);
    const Tensor to(to_md);
    bnorm::reorder(from.memory(), to.memory()).execute(stream(), from.memory(), to.memory());
    CHECK(to.is_tidy());
    return to.values();
}

Values converted(const Values &values, Type from, Type to) {
    const Dims dims{static_cast<int64_t>(values.size())};
    return reordered({dims, from, Tag::x}, values, {dims, to, Tag::x});
}

// Small integers, which every type holds, in an order that has no short period.
Values small_integers(const Dims &dims) {
    Values values(count_of(dims));
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 2039 % 127);
    return values;
}

void check_every_reorder(const Desc &from_md, const Desc &to_md) {
    INFO(text_of(from_md) << " to " << text_of(to_md));
    const Values values = small_integers(from_md.get_dims());
    const Tensor from(from_md, values);
    bnorm::reorder::primitive_desc desc(engine(), from_md, engine(), to_md);
    do {
        INFO(desc.impl_info_str());
        const Tensor to(to_md);
        bnorm::reorder(desc).execute(stream(), from.memory(), to.memory());
        CHECK(to.is_tidy());
        CHECK((to.values() == values));
    } while (bnorm_primitive_desc_next_impl(desc.get()) == bnorm_success);
}

}  // namespace

TEST_CASE("A reorder moves every element between any two layouts") {
    const Dims dims =
        GENERATE(Dims{3, 37, 2, 5}, Dims{2, 35, 23, 29}, Dims{1, 1, 1, 1}, Dims{2, 0, 3, 3});
    const auto layouts = [&](Type type) {
        std::vector<Desc> all;
        for (const Tag tag :
             {Tag::nchw, Tag::nhwc, Tag::chwn, Tag::nChw8c, Tag::nChw16c, Tag::NChw16n16c})
            all.emplace_back(dims, type, tag);
        all.push_back(Desc({4, 40, 24, 30}, type, Tag::nhwc).submemory_desc(dims, {1, 2, 1, 0}));
        return all;
    };
    Values values(count_of(dims));
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 2039);
    for (const Desc &from : layouts(Type::f32)) {
        for (const Desc &to : layouts(dims[0] == 3 ? Type::f16 : Type::f32)) {
            INFO(text_of(from) << " to " << text_of(to));
            CHECK((reordered(from, values, to) == values));
        }
    }
}

TEST_CASE("Random reorders are right on every implementation", "[kernels][host]") {
    const unsigned seed = GENERATE(seeds(0, 200));
    CAPTURE(seed);
    Dice dice(seed);
    const Dims dims = dice.dims(dice.roll(2, 5), dice.one_in(8) ? 30000 : 2000);
    const auto any_type = [&] {
        return dice.pick({Type::f32, Type::bf16, Type::f16, Type::f64, Type::s8, Type::u8});
    };
    const auto any_desc = [&](Type type) {
        return dice.one_in(2)   ? describe(dims, type, dice.layout())
               : dice.one_in(2) ? dice.window(dims, type)
                                : dice.strided(dims, type);
    };
    const Type type = any_type();
    const Desc from = any_desc(type);
    check_every_reorder(from, any_desc(dice.one_in(2) ? type : any_type()));
}

TEST_CASE("So are reorders that outgrow the caches", "[large][host]") {
    const Dims dims{3, 48, 128, 130};
    check_every_reorder({dims, Type::f32, Tag::nchw}, {dims, Type::f32, Tag::nhwc});
    check_every_reorder({dims, Type::f32, Tag::nhwc}, {dims, Type::bf16, Tag::nChw16c});
}

TEST_CASE("A reorder from f64 rounds once", "[host]") {
    // Through f32, the first of each would land on a tie and round down.
    CHECK(converted({1 + 0x1p-8 + 0x1p-40, 1 + 0x1p-8}, Type::f64, Type::bf16) ==
          Values{1 + 0x1p-7, 1});
    CHECK(converted({1 + 0x1p-11 + 0x1p-40, 65519, 65520}, Type::f64, Type::f16) ==
          Values{1 + 0x1p-10, 65504, INFINITY});
}

TEST_CASE("A reorder rounds integers once, and saturates them") {
    CHECK(converted({0x40400001, 0x40400000}, Type::s32, Type::bf16) ==
          Values{0x40800000, 0x40000000});
    const Values awkward = {0.5, 1.5, -2.5, 300, -1e20, INFINITY, NAN};
    CHECK(converted(awkward, Type::f32, Type::s8) == Values{0, 2, -2, 127, -128, 127, 0});
    CHECK(converted(awkward, Type::f32, Type::u8) == Values{0, 2, 0, 255, 0, 255, 0});
    CHECK(converted(awkward, Type::f32, Type::s32) ==
          Values{0, 2, -2, 300, INT32_MIN, INT32_MAX, 0});
    CHECK(converted({-128, 127}, Type::s8, Type::bf16) == Values{-128, 127});
}

TEST_CASE("A reorder that makes no sense is refused") {
    const auto between = [](const Desc &from, const Desc &to) {
        return [=] { bnorm::reorder::primitive_desc(engine(), from, engine(), to); };
    };
    const Desc plain({2, 3}, Type::f32, Tag::ab);
    check_invalid(between(plain, {{3, 2}, Type::f32, Tag::ab}), {"dst_desc", "3x2", "2x3"});
    check_invalid(between(plain, {{2, 3}, Type::f32, Tag::any}), {"dst_desc", "any"});
    check_invalid(between(plain, {{2, 3}, Type::f32, Dims{0, 1}}), {"dst_desc", "stride of 0"});
}

TEST_CASE("A tie rounds to even after any scale", "[kernels]") {
    // Each row has the ties from -127.5 to 126.5 times its scale, such as 45.5 for 7.
    const Dims dims = {200, 255};
    Values scales;
    Values ties;
    Values expected;
    for (int row = 0; row < dims[0]; ++row) {
        scales.push_back(std::ldexp(2 * row + 7, row % 2 == 0 ? 0 : row / 2 - 50));
        for (int below = -128; below < 127; ++below) {
            ties.push_back((below + 0.5) * scales.back());
            expected.push_back(below + (below & 1));
        }
    }
    const Tensor from({dims, Type::f32, Tag::ab}, ties);
    const Tensor to({dims, Type::s8, Tag::ab});
    const Tensor scale({{dims[0]}, Type::f32, Tag::a}, scales);
    bnorm::primitive_attr attr;
    attr.set_scales_mask(BNORM_ARG_DST, 1);
    bnorm::reorder(from.memory(), to.memory(), attr)
        .execute(stream(), {{BNORM_ARG_FROM, from.memory()},
                            {BNORM_ARG_TO, to.memory()},
                            {BNORM_ARG_ATTR_SCALES | BNORM_ARG_DST, scale.memory()}});
    CHECK(to.values() == expected);
}

TEST_CASE("Reorders with scales, zero points and a sum follow their formula", "[kernels]") {
    const unsigned seed = GENERATE(seeds(0, 100));
    CAPTURE(seed);
    Dice dice(seed);
    const Dims dims = dice.dims(dice.roll(2, 5), dice.one_in(10) ? 100000 : 3000);
    const auto any_desc = [&] {
        const Type type = dice.pick({Type::f32, Type::bf16, Type::s8, Type::u8, Type::s32});
        return dice.one_in(4) ? dice.strided(dims, type) : describe(dims, type, dice.layout());
    };
    const Tensor from(any_desc(), small_integers(dims));
    const Desc to_md = any_desc();
    bnorm::primitive_attr attr;
    std::unordered_map<int, bnorm::memory> args{{BNORM_ARG_FROM, from.memory()}};
    std::vector<Tensor> operands;

    // Powers of two and small integers, so that only the last rounding counts.
    Values expected = small_integers(dims);
    const auto step = [&](int kind, int argument, const Desc &md, auto operation) {
        if (dice.one_in(3) ||
            (kind == BNORM_ARG_ATTR_ZERO_POINTS && !is_integer(md.get_data_type())))
            return;
        const auto mask =
            static_cast<int>(dice.one_in(2) ? 0 : dice.roll(0, (1 << dims.size()) - 1));
        Dims sizes = dims;
        for (size_t axis = 0; axis < dims.size(); ++axis)
            sizes[axis] = (mask >> axis & 1) != 0 ? dims[axis] : 1;
        const bool scales = kind == BNORM_ARG_ATTR_SCALES;
        Values values(count_of(sizes));
        for (double &value : values)
            value =
                scales ? dice.pick({0.25, 0.5, 2.0, -4.0}) : static_cast<double>(dice.roll(-9, 9));
        scales ? attr.set_scales_mask(argument, mask) : attr.set_zero_points_mask(argument, mask);
        args[kind | argument] =
            operands
                .emplace_back(Desc({count_of(sizes)}, scales ? Type::f32 : Type::s32, Tag::a),
                              values)
                .memory();
        for (int64_t i = 0; i < count_of(dims); ++i)
            expected[i] = operation(expected[i], values[broadcast_index(sizes, dims, i)]);
    };
    step(BNORM_ARG_ATTR_ZERO_POINTS, BNORM_ARG_SRC, from.memory().get_desc(), std::minus());
    step(BNORM_ARG_ATTR_SCALES, BNORM_ARG_SRC, to_md, std::multiplies());
    Values old = small_integers(dims);
    std::reverse(old.begin(), old.end());
    if (dice.one_in(2)) {
        bnorm::post_ops ops;
        ops.append_sum(0.5F, 3);
        attr.set_post_ops(ops);
        for (size_t i = 0; i < old.size(); ++i) expected[i] += 0.5 * (old[i] - 3);
    }
    step(BNORM_ARG_ATTR_SCALES, BNORM_ARG_DST, to_md, std::divides());
    step(BNORM_ARG_ATTR_ZERO_POINTS, BNORM_ARG_DST, to_md, std::plus());
    for (double &value : expected) value = round_to(to_md.get_data_type(), value);

    bnorm::reorder::primitive_desc desc(engine(), from.memory().get_desc(), engine(), to_md, attr);
    do {
        INFO(desc.impl_info_str());
        const Tensor to(to_md, old);
        args[BNORM_ARG_TO] = to.memory();
        bnorm::reorder(desc).execute(stream(), args);
        CHECK(to.is_tidy());
        check_values(to.values(), {expected, Values(expected.size())});
    } while (bnorm_primitive_desc_next_impl(desc.get()) == bnorm_success);
}

TEST_CASE("A reorder's wrong attributes are refused by name") {
    const Desc floats({2, 3}, Type::f32, Tag::ab);
    const auto with = [&](void (*set)(bnorm::primitive_attr &, bnorm::post_ops &)) {
        return [&floats, set] {
            bnorm::primitive_attr attr;
            bnorm::post_ops ops;
            set(attr, ops);
            attr.set_post_ops(ops);
            const bnorm::reorder::primitive_desc desc(engine(), floats, engine(), floats, attr);
        };
    };
    check_invalid(with([](auto &attr, auto &) { attr.set_zero_points_mask(BNORM_ARG_SRC, 0); }),
                  {"zero point for BNORM_ARG_SRC", "f32"});
    check_invalid(with([](auto &attr, auto &) { attr.set_scales_mask(BNORM_ARG_DST, 4); }),
                  {"mask 4", "2 axes"});
    check_invalid(with([](auto &, auto &ops) { ops.append_sum(1, 0, Type::s8); }), {"sum", "s8"});
    check_unimplemented(
        with([](auto &, auto &ops) { ops.append_eltwise(Algorithm::eltwise_abs, 0, 0); }),
        {"one sum"});
}
