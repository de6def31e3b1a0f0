// Arguments whose descriptors are not the primitive's own: parents, and shapes left to run time.
#include <cmath>
#include <numeric>

#include "support/checks.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

constexpr int64_t later = BNORM_RUNTIME_DIM_VAL;

Values counting(const Dims &dims) {
    Values values(count_of(dims));
    std::iota(values.begin(), values.end(), 0);
    return values;
}

}  // namespace

TEST_CASE("A parent's memory stands for its submemory") {
    const Desc parent({3, 20, 5}, Type::f32, GENERATE(Tag::ncw, Tag::nwc, Tag::nCw8c));
    const Desc left = parent.submemory_desc({1, 12, 4}, {0, 8, 1});
    const Desc right = parent.submemory_desc({1, 12, 4}, {2, 8, 0});
    const bnorm::primitive normalize(bnorm::layer_normalization_forward::primitive_desc(
        engine(), Pass::forward_inference, left, right, 1e-5F, Flags::none));
    const Values before = counting(parent.get_dims());
    const Tensor whole(parent, before);
    normalize.execute(stream(), {{BNORM_ARG_SRC, whole.memory()}, {BNORM_ARG_DST, whole.memory()}});

    const Tensor part({{1, 12, 4}, Type::f32, Tag::ncw});
    bnorm::reorder({engine(), right, engine(), part.memory().get_desc()})
        .execute(stream(), whole.memory(), part.memory());
    check_repeats(part.values(), y4);
    const Values after = whole.values();
    CHECK(std::inner_product(before.begin(), before.end(), after.begin(), 0, std::plus<>(),
                             std::not_equal_to<>()) == 48);
    CHECK(whole.is_tidy());
}

TEST_CASE("A memory that is not the parent is refused") {
    const Desc plain({2, 4}, Type::f32, Tag::nc);
    const Desc parent({4, 4}, Type::f32, Tag::nc);
    const auto copy = [&](const Desc &wanted, const Desc &given) {
        return [=] {
            bnorm::reorder({engine(), wanted, engine(), plain})
                .execute(stream(), Tensor(given).memory(), Tensor(plain).memory());
            stream().wait();
        };
    };
    const Desc last_rows = parent.submemory_desc({2, 4}, {2, 0});
    CHECK_NOTHROW(copy(last_rows, parent)());
    // A larger batch is not taken for a parent unless the primitive was made for a submemory.
    check_invalid(copy(plain, parent), {"BNORM_ARG_SRC is f32 4x4"});
    check_invalid(copy(last_rows, {{3, 4}, Type::f32, Tag::nc}), {"offset 8"});
    check_invalid(copy(last_rows, {{4, 4}, Type::f32, Tag::cn}), {"offset 8"});
    check_invalid(copy(last_rows, {{4, 4}, Type::s32, Tag::nc}), {"s32"});
}

TEST_CASE("One reorder takes any sizes that it left to run time") {
    const Desc from_md({later, later}, Type::f32, Tag::nc);
    const Desc to_md({later, later}, Type::s32, Tag::cn);
    bnorm::primitive_attr attr;
    attr.set_scales_mask(BNORM_ARG_SRC, 1);
    attr.set_scratchpad_mode(bnorm::scratchpad_mode::user);
    const bnorm::reorder::primitive_desc desc(engine(), from_md, engine(), to_md, attr);
    CHECK(desc.src_desc() == from_md);
    CHECK(desc.scratchpad_desc().is_zero());
    const bnorm::reorder copy(desc);

    // There are more shapes than it keeps plans for, and then the first ones come again.
    for (int64_t i = 0; i < 24; ++i) {
        const Dims dims{i % 20, 7};
        Values values = counting(dims);
        const Tensor from({dims, Type::f32, Tag::nc}, values);
        const Tensor to({dims, Type::s32, Tag::cn});
        const Tensor scales({{dims[0]}, Type::f32, Tag::x}, counting({dims[0]}));
        copy.execute(stream(), {{BNORM_ARG_FROM, from.memory()},
                                {BNORM_ARG_TO, to.memory()},
                                {BNORM_ARG_ATTR_SCALES | BNORM_ARG_SRC, scales.memory()}});
        for (double &value : values) value *= std::floor(value / 7);
        CHECK((to.values() == values));
    }
}

TEST_CASE("Such a reorder checks the sizes that it does know") {
    const Desc pattern({later, 4}, Type::f32, Tag::nc);
    const bnorm::reorder copy({engine(), pattern, engine(), pattern});
    const Tensor to({{2, 4}, Type::f32, Tag::nc});
    const auto copy_from = [&](const Desc &md) {
        return [&, md] { copy.execute(stream(), Tensor(md).memory(), to.memory()); };
    };
    check_invalid(copy_from({{2, 5}, Type::f32, Tag::nc}), {"BNORM_ARG_SRC is f32 2x5", "?x4"});
    check_invalid(copy_from({{2, 4}, Type::f32, Tag::cn}), {"strides 1x2"});
    check_invalid(copy_from({{3, 4}, Type::f32, Tag::nc}), {"must have the dims", "3x4"});
    CHECK(to.is_untouched());
    check_invalid(
        [&] {
            bnorm::reorder::primitive_desc(engine(), pattern, engine(), to.memory().get_desc());
        },
        {"?x4"});
}
