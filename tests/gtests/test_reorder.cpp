// Copies between layouts and types.
#include <cmath>

#include "support/oracle.hpp"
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
