// Every implementation against the f64 oracle, over shapes, layouts, types and flags.
#include <cstdlib>

#include "support/catch.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"

using namespace test;

namespace {

Flags every_fusion() { return Flags::use_scale | Flags::use_shift | Flags::fuse_norm_add_relu; }

}  // namespace

TEST_CASE("The best implementation is the one that this machine should get", "[kernels]") {
    bnorm::primitive_desc desc = Problem({{2, 3, 4}, Type::bf16, Tag::ncw}).forward_desc();
    std::vector<std::string> names{desc.impl_info_str()};
    while (desc.next_impl()) names.emplace_back(desc.impl_info_str());
    CHECK(is_vectorized(names.front()));
    CHECK_FALSE(is_vectorized(names.back()));
    // Emulated runs say which CPU they meant to be.
    if (const char *expected = std::getenv("BNORM_TEST_BEST_IMPL")) {
        CHECK(names.front() == expected);
    }
}

TEST_CASE("Random dense problems run on vector kernels and match the oracle", "[kernels]") {
    const unsigned seed = GENERATE(seeds(0, 500));
    CAPTURE(seed);
    Dice dice(seed);
    check_on_vector_kernels(dice.problem(dice.dims(dice.roll(2, 5), 6000)), seed);
}

TEST_CASE("So do random problems with the options and types beyond oneDNN's", "[kernels]") {
    const unsigned seed = GENERATE(seeds(3000, 3400));
    CAPTURE(seed);
    Dice dice(seed);
    const Dims dims = dice.dims(dice.roll(2, 5), 3000);
    const Layout layout = dice.layout();
    Problem problem(describe(dims, dice.type(), layout));
    dice.choose_options(problem);
    dice.choose_extras(problem);
    dice.choose_types(problem, layout);
    check_on_vector_kernels(problem, seed);
}

TEST_CASE("Random problems with many chunks and blocks match the oracle", "[kernels][large]") {
    const unsigned seed = GENERATE(seeds(1000, 1060));
    CAPTURE(seed);
    Dice dice(seed);
    Dims dims = dice.dims(dice.roll(2, 5), 20000);
    dims[dice.roll(0, static_cast<int64_t>(dims.size()) - 1)] *= 300000 / count_of(dims);
    Problem problem = dice.problem(dims);
    if (seed % 2 == 0) dice.choose_extras(problem);
    check_on_vector_kernels(problem, seed);
}

TEST_CASE("Random strides, ranks, and mixed layouts and types match the oracle", "[kernels]") {
    const unsigned seed = GENERATE(seeds(2000, 2300));
    CAPTURE(seed);
    Dice dice(seed);
    const Dims dims = dice.dims(dice.one_in(4) ? dice.roll(6, 12) : dice.roll(2, 5),
                                seed % 50 == 0 ? 100000 : 2000);
    const Type usual_type = dice.type();
    const auto any_desc = [&] {
        const Type type = dice.one_in(5) ? dice.type() : usual_type;
        return dice.one_in(2) ? dice.strided(dims, type) : describe(dims, type, dice.layout());
    };
    Problem problem(any_desc());
    for (Desc *md : {&problem.dst, &problem.diff_dst, &problem.diff_src}) {
        if (seed % 2 == 0 && dice.one_in(2)) *md = any_desc();
    }
    dice.choose_options(problem);
    if (seed % 3 == 0) dice.choose_extras(problem);
    problem.fill_the_rest(seed);
    check_every_implementation(problem);
}

// Short inner axes make the mask take another order than src.
TEST_CASE("A fused ReLU matches the oracle in any order of axes", "[kernels]") {
    const Dims dims = GENERATE(Dims{3, 3, 2, 31}, Dims{9, 5, 9, 3});
    for (const Desc &data : in_every_order(dims)) {
        Problem problem(data);
        problem.flags = Flags::fuse_norm_relu;
        problem.dst = problem.diff_src = describe(dims, Type::f32, Layout::plain);
        problem.fill_the_rest(1);
        // A GPU leaves unusual pairs of orders to its strided kernels.
        if (on_gpu()) {
            check_every_implementation(problem);
        } else {
            check_on_vector_kernels(problem, 1);
        }
    }
}

TEST_CASE("Tensors in other layouts than that of src stay on vector kernels", "[kernels]") {
    const unsigned seed = GENERATE(seeds(4000, 4150));
    CAPTURE(seed);
    Dice dice(seed);
    const Dims dims = dice.dims(dice.roll(3, 5), seed % 10 == 0 ? 60000 : 6000);
    const Type type = dice.pick({Type::f32, Type::bf16, Type::f64});
    Problem problem(describe(dims, type, dice.layout()));
    for (Desc *md : {&problem.dst, &problem.diff_dst, &problem.diff_src}) {
        *md = dice.one_in(4) ? dice.strided(dims, type) : describe(dims, type, dice.layout());
    }
    dice.choose_options(problem);
    dice.choose_extras(problem);
    problem.fill_the_rest(seed);
    if (!on_gpu()) CHECK(is_vectorized(problem.implementations().front()));
    check_every_implementation(problem);
}

TEST_CASE("Every length of partial pack works", "[kernels]") {
    const Type type = GENERATE(Type::f32, Type::bf16, Type::f16);
    for (int64_t length = 1; length <= 67; ++length) {
        for (const Desc &data : {describe({2, 2, length}, type, Layout::plain),
                                 describe({9, 3, length}, type, Layout::plain),
                                 describe({3, length, 3}, type, Layout::channels_last),
                                 describe({2, 64 + length}, type, Layout::plain),
                                 describe({1, 9, length}, type, Layout::blocked8)}) {
            Problem problem(data);
            problem.flags = length % 3 == 0 ? Flags::none : every_fusion();
            problem.in_place = length % 2 == 0;
            check_on_vector_kernels(problem, length);
        }
    }
}

TEST_CASE("Slices of the batch and of the channels stay on vector kernels", "[kernels]") {
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked16);
    const Dims dims{3, 32, 5, 7};
    const Desc parent = describe({5, 80, 5, 7}, Type::f32, layout);
    Problem problem(describe(dims, Type::f32, layout));
    problem.src = parent.submemory_desc(dims, {1, 16, 0, 0});
    problem.diff_src = parent.submemory_desc(dims, {2, 48, 0, 0});
    problem.flags = every_fusion();
    check_on_vector_kernels(problem, 0);
}

TEST_CASE("Less usual named layouts match the oracle", "[kernels]") {
    const Tag tag = GENERATE(Tag::nChw4c, Tag::nChw32c, Tag::NChw16n16c, Tag::chwn, Tag::bacd);
    Problem problem({{3, GENERATE(1, 37), 3, 5}, GENERATE(Type::f32, Type::bf16), tag});
    problem.flags = every_fusion();
    problem.fill_the_rest(0);
    if (tag == Tag::nChw4c) CHECK(is_vectorized(problem.implementations().front()));
    check_every_implementation(problem);
}

TEST_CASE("Any backward implementation can read any forward one's mask", "[kernels]") {
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked8);
    const Dims dims = GENERATE(Dims{2, 5, 7, 7}, Dims{9, 131, 3, 3});
    Problem problem(describe(dims, GENERATE(Type::f32, Type::bf16), layout));
    problem.flags = Flags::fuse_norm_relu;
    problem.fill_the_rest(0);
    const ForwardTruth truth = forward_oracle(problem);
    for (const std::string &forward : problem.implementations()) {
        for (const std::string &backward : problem.implementations()) {
            CAPTURE(problem.text(), forward, backward);
            check_against_oracle(problem, truth, run(problem, forward, backward));
        }
    }
}

TEST_CASE("Tensors that outgrow the cache match the oracle", "[large]") {
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked16);
    const Type type = layout == Layout::blocked16 ? Type::bf16 : Type::f32;
    Problem problem(describe({type == Type::f32 ? 4 : 6, 64, 159, 161}, type, layout));
    problem.flags = layout == Layout::plain && GENERATE(true, false) ? every_fusion() : Flags::none;
    problem.fill_the_rest(0);
    check_against_oracle(problem, forward_oracle(problem), run(problem, ""));
}
