// Running statistics, against each framework's formula.
#include <cmath>

#include "support/checks.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

void track(Problem &problem, double batch_weight, Flags options = Flags::none) {
    problem.pass = Pass::forward_training;
    problem.flags |= Flags::update_running_stats | options;
    problem.batch_weight = batch_weight;
    problem.inputs[BNORM_ARG_RUNNING_MEAN] = Values(problem.channels().count, 0);
    problem.inputs[BNORM_ARG_RUNNING_VARIANCE] = Values(problem.channels().count, 1);
}

void check_running(const Problem &problem, const Values &mean, const Values &variance) {
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        const Type type = problem.type_of(BNORM_ARG_RUNNING_MEAN);
        check_repeats(out.at(BNORM_ARG_RUNNING_MEAN), mean, type);
        check_repeats(out.at(BNORM_ARG_RUNNING_VARIANCE), variance, type);
    });
}

}  // namespace

TEST_CASE("Biased or not", "[kernels]") {
    Problem problem = column_of({1, 2, 3, 4});
    track(problem, 0.1);
    check_running(problem, {0.25}, {1.025});
    track(problem, 0.1, Flags::unbiased_running_variance);
    check_running(problem, {0.25}, {1.0666667});
}

TEST_CASE("Momentum changes the running statistics, and no bit of dst", "[kernels]") {
    const Problem plain = column_of({1, 2, 3, 4});
    for (const double weight : {0.0, 0.2, 1.0}) {
        Problem problem = plain;
        track(problem, weight);
        check_running(problem, {2.5 * weight}, {1 + 0.25 * weight});
        for (const std::string &implementation : problem.implementations()) {
            CHECK(run(problem, implementation).at(BNORM_ARG_DST) ==
                  run(plain, implementation).at(BNORM_ARG_DST));
        }
    }
}

TEST_CASE("One value a channel adds no variance, even unbiased", "[kernels]") {
    Problem problem({{1, 4, 1, 1}, Type::f32, Tag::nchw});
    problem.inputs[BNORM_ARG_SRC] = Values(4, 3);
    track(problem, 0.01, Flags::unbiased_running_variance);
    check_running(problem, {0.03}, {0.99});
}

TEST_CASE("An empty batch leaves the running statistics alone", "[kernels]") {
    Problem problem(describe(GENERATE(Dims{0, 5, 9}, Dims{2, 5, 0}), Type::f32, Layout::plain));
    track(problem, 0.5);
    check_running(problem, {0}, {1});
}

TEST_CASE("Inference on the stored statistics repeats training", "[kernels]") {
    Problem problem = column_of({-1, 1});
    problem.epsilon = 1;
    track(problem, 1);
    // With a weight of 1 the old values play no part.
    problem.inputs[BNORM_ARG_RUNNING_MEAN] = problem.inputs[BNORM_ARG_RUNNING_VARIANCE] = {NAN};
    for_each_implementation(problem, [&](const ValuesByArgument &trained) {
        CHECK(trained.at(BNORM_ARG_RUNNING_VARIANCE) == Values{1});
        Problem inference = problem;
        inference.pass = Pass::forward_inference;
        inference.flags = Flags::use_global_stats;
        inference.inputs[BNORM_ARG_MEAN] = trained.at(BNORM_ARG_RUNNING_MEAN);
        inference.inputs[BNORM_ARG_VARIANCE] = trained.at(BNORM_ARG_RUNNING_VARIANCE);
        check_repeats(run(inference, "").at(BNORM_ARG_DST), {-0.7071068, 0.7071068});
    });
}

TEST_CASE("On request, a bad batch leaves its channel's running statistics alone", "[kernels]") {
    Problem problem({{4, 2}, Type::f16, Tag::nc});
    problem.inputs = {{BNORM_ARG_SRC, {1, 1, INFINITY, 2, 3, 3, 4, 4}}};
    track(problem, 0.1);
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        CHECK_FALSE(std::isfinite(out.at(BNORM_ARG_RUNNING_MEAN)[0]));
    });
    track(problem, 0.1, Flags::keep_running_stats_finite);
    check_running(problem, {0, 0.25}, {1, 1.025});

    // This variance is finite, but not in f16.
    Problem overflowing = column_of({512, -512, 512, -512}, Type::f16);
    overflowing.running_type = Type::f16;
    track(overflowing, 0.5, Flags::keep_running_stats_finite);
    check_running(overflowing, {0}, {1});
}

TEST_CASE("One primitive keeps a cumulative average, with a weight of 1 / steps", "[kernels]") {
    Problem problem = column_of({0, 0});
    track(problem, 0);
    Call call(problem.forward_desc(), problem.inputs);
    for (int step = 1; step <= 4; ++step) {
        call.tensors.at(BNORM_ARG_SRC) = Tensor(problem.src, {0, 2.0 * step});
        call.batch_weight = 1.0 / step;
        call.run();
    }
    check_repeats(call.tensors.at(BNORM_ARG_RUNNING_MEAN).values(), {(1 + 2 + 3 + 4) / 4.0});
    check_repeats(call.tensors.at(BNORM_ARG_RUNNING_VARIANCE).values(), {(1 + 4 + 9 + 16) / 4.0});
}

// ChainerX: running = decay * running + (1 - decay) * batch, with the variance times M / max(M - 1,
// 1).
TEST_CASE("ChainerX's default axis and decay", "[kernels]") {
    constexpr double decay = 0.9;
    Problem problem({{3, 2, 2}, Type::f32, GENERATE(Tag::ncw, Tag::nwc)});
    problem.axes = {0};
    problem.epsilon = 2e-5F;
    problem.inputs[BNORM_ARG_SRC] = {1, 0, 5, -2, 2, 0, 5, 0, 3, 9, 5, 2};
    track(problem, 1 - decay, Flags::unbiased_running_variance | Flags::use_inv_std);
    const Values means{2, 3, 5, 0};
    const Values variances{2.0 / 3, 18, 0, 8.0 / 3};
    Values running_means;
    Values running_variances;
    Expected inverse_sds;
    for (size_t c = 0; c < means.size(); ++c) {
        running_means.push_back((1 - decay) * means[c]);
        running_variances.push_back(decay + (1 - decay) * variances[c] * 3 / 2);
        inverse_sds.values.push_back(1 / std::sqrt(variances[c] + problem.epsilon));
        inverse_sds.bounds.push_back(5e-6 * inverse_sds.values.back());
    }
    CHECK(problem.forward_desc().arg_desc(BNORM_ARG_RUNNING_MEAN).get_dims() == Dims{2, 2});
    check_running(problem, running_means, running_variances);
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        check_values(out.at(BNORM_ARG_INV_STD), inverse_sds);
    });
}

TEST_CASE("A batch weight outside 0 to 1 is refused, with nothing written") {
    Problem problem = column_of({1, 2});
    track(problem, 0);
    Call call(problem.forward_desc(), problem.inputs);
    for (const double weight : {-0.1, 1.5, double{NAN}}) {
        call.batch_weight = weight;
        check_invalid([&] { call.run(); }, {"BNORM_ARG_BATCH_WEIGHT is", "from 0 to 1"});
    }
    CHECK(call.tensors.at(BNORM_ARG_DST).is_untouched());
    CHECK(call.tensors.at(BNORM_ARG_RUNNING_VARIANCE).values() == Values{1});
}

TEST_CASE("Contradictory options for running statistics are refused") {
    const auto with = [](Pass pass, Flags flags) {
        Problem problem = column_of({1, 2});
        problem.pass = pass;
        problem.flags = flags;
        return [=] { problem.forward_desc(); };
    };
    check_invalid(with(Pass::forward_inference, Flags::update_running_stats),
                  {"forward_inference", "update_running_stats"});
    check_invalid(with(Pass::forward, Flags::update_running_stats | Flags::use_global_stats),
                  {"use_global_stats", "update_running_stats"});
    check_invalid(with(Pass::forward, Flags::unbiased_running_variance),
                  {"need update_running_stats"});
    check_invalid(with(Pass::forward, Flags::keep_running_stats_finite),
                  {"need update_running_stats"});
}
