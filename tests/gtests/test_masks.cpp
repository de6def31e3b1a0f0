// The mask of a batch or group normalization's padding.
#include <cmath>

#include "support/checks.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

// Sample n of N x C x T is valid for the positions that `is_valid(n, t)` names, and NaN elsewhere.
template <class IsValid>
Problem sequences(const Dims &dims, Layout layout, const IsValid &is_valid, double mean = 0) {
    Problem problem(describe(dims, Type::f32, layout));
    problem.flags = Flags::use_scale | Flags::use_shift | Flags::update_running_stats |
                    Flags::unbiased_running_variance;
    problem.mask = describe({dims[0], 1, dims[2]}, Type::u8, Layout::plain);
    Values &mask = problem.inputs[BNORM_ARG_MASK] = Values(dims[0] * dims[2]);
    for (int64_t i = 0; i < dims[0] * dims[2]; ++i) mask[i] = is_valid(i / dims[2], i % dims[2]);
    const std::vector<bool> valid = problem.validity();
    for (size_t i = 0; i < valid.size(); ++i) {
        const auto angle = static_cast<double>(i * i % 1009);
        problem.inputs[BNORM_ARG_SRC].push_back(
            valid[i] ? round_to(Type::f32, mean + std::sin(angle)) : NAN);
        problem.inputs[BNORM_ARG_DIFF_DST].push_back(valid[i] ? round_to(Type::f32, std::cos(angle))
                                                              : NAN);
    }
    return problem;
}

}  // namespace

TEST_CASE("A mask that broadcasts leaves NaN out", "[kernels]") {
    Problem problem({{1, 1, 3, 3}, Type::f32, Tag::nchw});
    problem.groups = GENERATE(0, 1);
    problem.mask = {{1, 1, 3, 1}, Type::u8, Tag::nchw};
    problem.inputs = {{BNORM_ARG_SRC, {1, 2, 3, NAN, NAN, NAN, 4, 5, 6}},
                      {BNORM_ARG_MASK, {1, 0, 1}},
                      {BNORM_ARG_DIFF_DST, {1, 0, 0, NAN, 0, 0, 0, 0, 0}}};
    for_each_implementation(problem, [](const ValuesByArgument &outputs) {
        check_repeats(outputs.at(BNORM_ARG_MEAN), {3.5});
        check_repeats(outputs.at(BNORM_ARG_VARIANCE), {2.9166667});
        check_repeats(outputs.at(BNORM_ARG_DIFF_SRC), {0.2788288, -0.2230621, -0.1394139, 0, 0, 0,
                                                       -0.0557658, 0.0278824, 0.1115305});
        CHECK(outputs.at(BNORM_ARG_DST)[4] == 0);
    });
}

TEST_CASE("Padding at either end or all through costs no digits far from zero", "[kernels]") {
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked8);
    const int pattern = GENERATE(range(0, 4));
    const auto is_valid = [&](int64_t n, int64_t t) {
        const bool patterns[] = {t < 700 * n, t >= 2100 - 9 * n, (t * t + n) % 7 < 3, false};
        return patterns[pattern];
    };
    Problem problem = sequences({4, 5, 2100}, layout, is_valid, 1e4);
    problem.groups = GENERATE(0, 5);
    problem.fill_the_rest(0);
    if (!on_gpu()) CHECK(is_vectorized(problem.implementations().front()));
    check_every_implementation(problem);
}

TEST_CASE("Samples have their own masks even where they interleave", "[kernels]") {
    Problem problem =
        sequences({4, 2, 150}, Layout::plain, [](int64_t n, int64_t t) { return t < 50 * n; });
    problem.src = problem.dst = problem.diff_src =
        problem.diff_dst = {{4, 2, 150}, Type::f32, Dims{2, 1, 8}};
    problem.groups = GENERATE(1, 2);
    check_on_vector_kernels(problem, 0);
}

TEST_CASE("Masked shards give the results of the whole batch", "[kernels]") {
    // The second shard has nothing valid.
    const auto is_valid = [](int64_t n, int64_t t) { return n != 1 && t < 30 + n; };
    Problem whole =
        sequences({3, 4, 40}, GENERATE(Layout::plain, Layout::channels_last), is_valid, 100);
    whole.fill_the_rest(0);

    std::vector<Problem> shards;
    for (int64_t n = 0; n < 3; ++n) {
        Problem &shard = shards.emplace_back(whole);
        shard.src = shard.dst = shard.diff_src =
            shard.diff_dst = {{1, 4, 40}, Type::f32, whole.src.get_strides()};
        shard.mask = {{1, 1, 40}, Type::u8, Tag::abc};
        for (const int id : {BNORM_ARG_SRC, BNORM_ARG_DIFF_DST, BNORM_ARG_MASK}) {
            const Values &all = whole.inputs.at(id);
            const auto size = static_cast<int64_t>(all.size() / 3);
            shard.inputs[id] = {all.begin() + n * size, all.begin() + (n + 1) * size};
        }
    }
    const auto in_phase = [](Problem problem, bnorm::phase phase) {
        problem.phase = phase;
        return problem;
    };

    Values moments;
    for (const Problem &shard : shards) {
        const Call reduce(in_phase(shard, bnorm::phase::reduce).forward_desc(), shard.inputs);
        reduce.run();
        const Values own = reduce.tensors.at(BNORM_ARG_MOMENTS).values();
        moments.insert(moments.end(), own.begin(), own.end());
    }
    CHECK(Values{moments[0], moments[12], moments[24]} == Values{30, 0, 32});
    const Call merge(bnorm::moments_merge::primitive_desc(engine(), 3, 4),
                     {{BNORM_ARG_SHARD_MOMENTS, moments}});
    merge.run();

    ValuesByArgument outputs;
    const auto gather = [&](const Call &call, int data, std::initializer_list<int> vectors) {
        const Values own = call.tensors.at(data).values();
        outputs[data].insert(outputs[data].end(), own.begin(), own.end());
        for (const auto &[id, values] : call.values_of(vectors)) outputs[id] = values;
    };
    Values sums(12);
    for (Problem &shard : shards) {
        shard.inputs[BNORM_ARG_MOMENTS] = merge.tensors.at(BNORM_ARG_MOMENTS).values();
        Call apply(in_phase(shard, bnorm::phase::apply).forward_desc(), shard.inputs);
        apply.batch_weight = whole.batch_weight;
        apply.run();
        gather(apply, BNORM_ARG_DST,
               {BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_RUNNING_MEAN,
                BNORM_ARG_RUNNING_VARIANCE});
        for (const int id : {BNORM_ARG_MEAN, BNORM_ARG_VARIANCE}) shard.inputs[id] = outputs[id];
        const Call reduce(in_phase(shard, bnorm::phase::reduce).backward_desc({}), shard.inputs);
        reduce.run();
        const Values own = reduce.tensors.at(BNORM_ARG_GRADIENT_SUMS).values();
        for (size_t i = 0; i < sums.size(); ++i) sums[i] += own[i];
    }
    for (Problem &shard : shards) {
        shard.inputs[BNORM_ARG_GRADIENT_SUMS] = sums;
        const Call apply(in_phase(shard, bnorm::phase::apply).backward_desc({}), shard.inputs);
        apply.run();
        gather(apply, BNORM_ARG_DIFF_SRC, {BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT});
    }
    check_against_oracle(whole, forward_oracle(whole), outputs);
}

TEST_CASE("A mask that is wrong or not offered is refused with the reason") {
    Problem problem({{2, 3, 4}, Type::f32, Tag::abc});
    const auto describe_it = [&] { problem.forward_desc(); };
    problem.mask = {{2, 1, 4}, Type::f32, Tag::abc};
    check_invalid(describe_it, {"mask_desc has type f32", "u8"});
    problem.mask = {{2, 4}, Type::u8, Tag::ab};
    check_invalid(describe_it, {"BNORM_ARG_MASK", "rank"});
    problem.mask = {{2, 3, 4}, Type::u8, Tag::abc};
    check_unimplemented(describe_it, {"mask_desc", "size 1 along the channels"});
    problem.mask = {{2, 1, 4}, Type::u8, Tag::abc};
    problem.groups = 3;
    problem.residual = problem.src;
    check_unimplemented(describe_it, {"a mask and a residual"});
    problem.groups = 0;
    problem.layer = true;
    check_unimplemented(describe_it, {"a mask", "layer normalization"});
}
