// A sample of each kind of OpenCL program, where the full sweeps would take too long.
#include <cmath>

#include "opencl_spy.hpp"
#include "support/checks.hpp"
#include "support/refusal.hpp"

using namespace test;

// The sweeps share general programs. This compiles one of each kind that users get.
namespace {

Problem fused_problem(int kind, const Dims &dims) {
    Problem problem(describe(dims, Type::bf16, kind == 4 ? Layout::channels_last : Layout::plain));
    problem.flags = Flags::use_scale;
    problem.layer = kind < 2;
    problem.groups = kind == 2 || kind == 4 ? 4 : 0;
    if (problem.layer) problem.residual = problem.sum = problem.src;
    if (kind == 1) {
        problem.pass = Pass::forward_inference;
        problem.flags |= Flags::rms_norm | Flags::add_one_to_scale;
        problem.normalized_type = Type::f16;
        problem.dst = describe(dims, Type::f8_e4m3, Layout::plain);
        problem.row_bound = INFINITY;
    }
    if (kind == 2) {
        problem.pass = Pass::forward_inference;
        problem.residual = describe({dims[0], dims[1], 1}, Type::f32, Layout::plain);
    }
    if (kind > 2) {
        problem.flags |= Flags::update_running_stats;
        problem.mask = describe({dims[0], 1, dims[2]}, Type::u8, Layout::plain);
    }
    problem.fill_the_rest(0);
    return problem;
}

}  // namespace

TEST_CASE("Specialized programs keep the bounds, also near the end of the range",
          "[.specialized]") {
    using Case = std::tuple<Dims, Type, Layout, Flags>;
    const auto [dims, type, layout, flags] =
        GENERATE(Case{{9, 5, 28, 28}, Type::f32, Layout::plain, Flags::none},
                 Case{{9, 5, 28, 28}, Type::bf16, Layout::plain, Flags::fuse_norm_add_relu},
                 Case{{11, 6, 7, 7}, Type::bf16, Layout::plain, Flags::none},
                 Case{{5, 40, 13, 13}, Type::bf16, Layout::channels_last, Flags::none},
                 Case{{5, 40, 13, 13}, Type::f16, Layout::channels_last, Flags::fuse_norm_relu},
                 Case{{3, 3, 35, 35}, Type::f32, Layout::channels_last, Flags::fuse_norm_relu},
                 Case{{4, 20, 9, 9}, Type::f32, Layout::blocked16, Flags::use_global_stats},
                 Case{{4, 20, 9, 9}, Type::f64, Layout::blocked8, Flags::none},
                 Case{{37, 768}, Type::bf16, Layout::plain, Flags::none},
                 Case{{3, 4096}, Type::f32, Layout::plain, Flags::rms_norm},
                 Case{{75, 4, 100}, Type::f32, Layout::plain, Flags::none},
                 Case{{700, 7}, Type::f16, Layout::plain, Flags::none});
    for (const double size : {1.0, type == Type::f16 ? 1e3 : 1e30}) {
        Problem problem(describe(dims, type, layout));
        problem.layer = dims.size() < 4;
        if (dims.size() == 3) {
            const Desc fused({dims[0], 3 * dims[1], dims[2]}, type, Tag::abc);
            problem.src = fused.submemory_desc(dims, {0, dims[1], 0});
        }
        problem.flags = flags | Flags::use_scale | Flags::use_shift | Flags::use_inv_std;
        problem.fill(BNORM_ARG_SRC, [&](int64_t c, int64_t position) {
            return size * (3 + std::sin(c + position * position));
        });
        problem.fill_the_rest(0);
        check_every_implementation(problem);
    }
}

TEST_CASE("So do those with groups and steps", "[.specialized]") {
    const int kind = GENERATE(range(0, 5));
    const Dims dims = kind < 3 ? Dims{3, 24, 12, 12} : Dims{3, 21, 96};
    Problem problem(describe(dims, Type::bf16, kind == 1 ? Layout::channels_last : Layout::plain));
    problem.flags = Flags::use_scale | Flags::use_shift;
    problem.groups = kind < 2 ? 4 : 0;
    problem.layer = kind >= 3;
    problem.post_op = kind == 3 ? PostOp{Algorithm::eltwise_gelu_erf} : silu();
    if (kind == 2 || kind == 4) {
        Dims by_sample(dims.size(), 1);
        by_sample.front() = dims.front();
        by_sample[kind == 2 ? 1 : 2] = dims[kind == 2 ? 1 : 2];
        problem.pass = Pass::forward_inference;
        problem.more_post_ops = {
            binary(Algorithm::binary_mul, describe(by_sample, Type::f32, Layout::plain)),
            binary(Algorithm::binary_add, problem.src), relu6()};
    }
    if (kind == 4) {
        problem.dst = describe(dims, Type::u8, Layout::plain);
        problem.scaled = {BNORM_ARG_DST};
    }
    problem.fill_the_rest(0);
    check_every_implementation(problem);
}

TEST_CASE("And those with a residual, row scales or a mask", "[.specialized]") {
    check_every_implementation(fused_problem(GENERATE(range(0, 5)), {3, 8, 96}));
}

TEST_CASE("A residual, row scales and a mask", "[.every_kernel]") {
    spy.keep_buffers = true;
    check_every_implementation(fused_problem(GENERATE(range(0, 5)), {2, 4, 8}));
}

// These are small enough for Oclgrind, which interprets each instruction.
TEST_CASE("Groups, chains and computing an activation's input again", "[.every_kernel]") {
    spy.keep_buffers = true;
    Problem problem(describe({2, 4, 8}, Type::f32, GENERATE(Layout::plain, Layout::channels_last)));
    problem.flags = Flags::use_scale | Flags::use_shift;
    problem.layer = GENERATE(false, true);
    if (!problem.layer) {
        problem.groups = 2;
        problem.flags |= Flags::update_running_stats;
    }
    problem.post_op = silu();
    if (GENERATE(false, true)) {
        problem.pass = Pass::forward_training;
        problem.more_post_ops = {binary(Algorithm::binary_add, {{2, 4, 1}, Type::f16, Tag::abc})};
        problem.scaled = {BNORM_ARG_DST};
    }
    problem.fill_the_rest(0);
    check_every_implementation(problem);
}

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
