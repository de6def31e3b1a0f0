// A sample's results have the same bits in any batch, and at any place in it.
#include "support/catch.hpp"
#include "support/checks.hpp"
#include "support/samples.hpp"

using namespace test;

namespace {

Values slice(const Values &values, int64_t samples, int64_t sample) {
    const auto size = static_cast<int64_t>(values.size()) / samples;
    return {values.begin() + sample * size, values.begin() + (sample + 1) * size};
}

Problem alone(const Problem &batch, int64_t sample) {
    const int64_t samples = batch.src.get_dims()[0];
    Problem one = batch;
    const auto take = [&](int id, const Desc &md) {
        if (one.inputs.count(id) != 0 && md.get_dims()[0] == samples)
            one.inputs[id] = slice(one.inputs[id], samples, sample);
    };
    for (const int id : {BNORM_ARG_SRC, BNORM_ARG_SRC_1, BNORM_ARG_DIFF_DST, BNORM_ARG_DIFF_SUM})
        take(id, batch.src);
    for (const int id : {BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_INV_STD}) {
        if (batch.layer || batch.groups > 0) take(id, batch.src);
    }
    take(BNORM_ARG_RESIDUAL, batch.residual);
    take(BNORM_ARG_BIAS, batch.bias);
    take(BNORM_ARG_MASK, batch.mask);
    const std::vector<PostOp> ops = batch.post_ops();
    for (int i = 0; i < static_cast<int>(ops.size()); ++i) {
        take(operand_of(i, ops[i].argument()), ops[i].src1);
        take(operand_of(i, BNORM_ARG_SRC_2), ops[i].src2);
    }
    for (Desc *md : descriptors_of(one)) *md = with_samples(*md, 1);
    return one;
}

void check_alone(const Problem &batch, int64_t sample) {
    const int64_t samples = batch.src.get_dims()[0];
    const Problem one = alone(batch, sample);
    INFO(batch.text());
    const std::vector<std::string> implementations = batch.implementations();
    const std::vector<std::string> own = one.implementations();
    for (size_t i = 0; i < implementations.size(); ++i) {
        // What a user gets must agree whatever its name, and each of the others with itself.
        const std::string &name = implementations[i];
        if (i > 0 && std::count(own.begin(), own.end(), name) == 0) continue;
        const ValuesByArgument together = run(batch, name);
        for (const auto &[id, values] : run(one, i == 0 ? own[0] : name)) {
            const std::set<int> of_batch{BNORM_ARG_RUNNING_MEAN, BNORM_ARG_RUNNING_VARIANCE,
                                         BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT,
                                         BNORM_ARG_WORKSPACE};
            if (of_batch.count(id) != 0 || together.at(id).size() != samples * values.size())
                continue;
            CAPTURE(name, sample);
            check_same_bits({{id, values}}, {{id, slice(together.at(id), samples, sample)}});
        }
    }
}

void check_random_batch(unsigned seed, int64_t max_elements) {
    CAPTURE(seed);
    Dice dice(seed);
    const Problem problem = random_batch(dice, seed, max_elements);
    check_alone(problem, dice.roll(0, problem.src.get_dims()[0] - 1));
}

}  // namespace

TEST_CASE("Any sample has the bits that it has alone", "[kernels]") {
    check_random_batch(GENERATE(seeds(0, 300)), 3000);
}

TEST_CASE("So does any sample of a large batch", "[kernels][large]") {
    check_random_batch(GENERATE(seeds(10000, 10060)), 200000);
}

TEST_CASE("So do the samples of usual layers", "[kernels]") {
    struct Case {
        Dims dims;
        Layout layout;
        int64_t groups;
        bool is_over_channels;
    };
    const Case c = GENERATE(Case{{2, 64, 16, 16}, Layout::channels_last, 8, false},
                            Case{{3, 64, 16, 16}, Layout::channels_last, 64, false},
                            Case{{2, 128, 128}, Layout::plain, 0, true},
                            Case{{2, 320, 8, 8}, Layout::plain, 0, true},
                            Case{{32, 12288}, Layout::plain, 0, false});
    Problem problem(describe(c.dims, Type::f32, c.layout));
    problem.flags = Flags::use_scale | Flags::use_shift;
    problem.groups = c.groups;
    problem.layer = c.groups == 0;
    if (c.is_over_channels) problem.axes = {1};
    problem.fill_the_rest(1);
    check_alone(problem, 1);
}
