// Synchronized batch normalization: shards that exchange only their summaries give the whole
// batch's results.
#include <cmath>

#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

using MergeDesc = bnorm::moments_merge::primitive_desc;

void append(Values &values, const Values &more) {
    values.insert(values.end(), more.begin(), more.end());
}

Values merged(const Values &shard_moments, int64_t shards, const std::string &implementation) {
    const auto channels = static_cast<int64_t>(shard_moments.size()) / shards / 3;
    const Call merge(
        on_implementation(implementation, [&] { return MergeDesc(engine(), shards, channels); }),
        {{BNORM_ARG_SHARD_MOMENTS, shard_moments}});
    merge.run();
    return merge.tensors.at(BNORM_ARG_MOMENTS).values();
}

std::vector<std::string> merge_implementations() {
    MergeDesc desc(engine(), 1, 1);
    std::vector<std::string> names{desc.impl_info_str()};
    while (desc.next_impl()) names.emplace_back(desc.impl_info_str());
    return names;
}

// A batch, cut along its first axis.
class Shards {
public:
    Shards(const Problem &whole, Layout layout, const Dims &sizes, std::string implementation)
        : implementation_(std::move(implementation)) {
        Dims dims = whole.src.get_dims();
        const int64_t image = count_of(dims) / dims[0];
        int64_t first = 0;
        for (const int64_t size : sizes) {
            Problem &shard = problems_.emplace_back(whole);
            dims[0] = size;
            shard.src = shard.dst = shard.diff_dst = shard.diff_src =
                describe(dims, whole.src.get_data_type(), layout);
            for (const int id : {BNORM_ARG_SRC, BNORM_ARG_SRC_1, BNORM_ARG_DIFF_DST}) {
                if (whole.inputs.count(id) == 0) continue;
                const auto begin = whole.inputs.at(id).begin() + first * image;
                shard.inputs[id].assign(begin, begin + size * image);
            }
            first += size;
        }
    }

    Values moments(const std::string &merge_implementation) {
        Values gathered;
        for (Problem &shard : problems_) {
            const Call reduce = forward_call(shard, bnorm::phase::reduce);
            reduce.run();
            append(gathered, reduce.tensors.at(BNORM_ARG_MOMENTS).values());
        }
        return merged(gathered, static_cast<int64_t>(problems_.size()), merge_implementation);
    }

    // The outputs as run() gives them for the whole batch.
    ValuesByArgument train(const std::string &merge_implementation) {
        const Values whole = moments(merge_implementation);
        ValuesByArgument results;
        std::vector<Call> forwards;
        for (Problem &shard : problems_) {
            shard.inputs[BNORM_ARG_MOMENTS] = whole;
            const Call &apply = forwards.emplace_back(forward_call(shard, bnorm::phase::apply));
            apply.run();
            append(results[BNORM_ARG_DST], apply.tensors.at(BNORM_ARG_DST).values());
            agree(results, apply.values_of({BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_INV_STD,
                                            BNORM_ARG_RUNNING_MEAN, BNORM_ARG_RUNNING_VARIANCE}));
        }

        Values sums(whole.size());
        for (size_t i = 0; i < problems_.size(); ++i) {
            const Call reduce = backward_call(problems_[i], bnorm::phase::reduce, forwards[i]);
            reduce.run();
            const Values own = reduce.tensors.at(BNORM_ARG_GRADIENT_SUMS).values();
            for (size_t k = 0; k < sums.size(); ++k) sums[k] += own[k];
        }
        for (size_t i = 0; i < problems_.size(); ++i) {
            problems_[i].inputs[BNORM_ARG_GRADIENT_SUMS] = sums;
            const Call apply = backward_call(problems_[i], bnorm::phase::apply, forwards[i]);
            apply.run();
            for (const auto &[id, values] :
                 apply.values_of({BNORM_ARG_DIFF_SRC, BNORM_ARG_DIFF_SRC_1}))
                append(results[id], values);
            agree(results, apply.values_of({BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT}));
        }
        return results;
    }

private:
    // Every shard must have the same values for the whole batch, an empty one too.
    static void agree(ValuesByArgument &results, const ValuesByArgument &own) {
        for (const auto &[id, values] : own) {
            INFO("argument " << id);
            check_values(values,
                         {results.emplace(id, values).first->second, Values(values.size())});
        }
    }

    Call forward_call(Problem &shard, bnorm::phase phase) const {
        shard.phase = phase;
        Call call(on_implementation(implementation_, [&] { return shard.forward_desc(); }),
                  shard.inputs);
        call.batch_weight = shard.batch_weight;
        return call;
    }

    Call backward_call(Problem &shard, bnorm::phase phase, const Call &forward) const {
        shard.phase = bnorm::phase::apply;
        const bnorm::primitive_desc hint = shard.forward_desc();
        shard.phase = phase;
        Call call(on_implementation(implementation_, [&] { return shard.backward_desc(hint); }),
                  shard.inputs);
        call.take_saved_state(forward);
        return call;
    }

    std::string implementation_;
    std::vector<Problem> problems_;
};

void check_sharded(const Problem &whole, Layout layout, const Dims &sizes) {
    const ForwardTruth truth = forward_oracle(whole);
    for (const std::string &implementation : whole.implementations()) {
        for (const std::string &merge : merge_implementations()) {
            if (whole.is_wide() && merge == "ocl:two_floats") continue;
            CAPTURE(whole.text(), implementation, merge);
            check_against_oracle(whole, truth,
                                 Shards(whole, layout, sizes, implementation).train(merge));
        }
    }
}

}  // namespace

TEST_CASE("Unequal shards", "[kernels]") {
    const Problem whole = column_of({1, 2, 3, 4, 10});
    for (const std::string &implementation : whole.implementations()) {
        for (const std::string &merge : merge_implementations()) {
            check_repeats(Shards(whole, Layout::plain, {4, 1, 0}, implementation).moments(merge),
                          {5, 4, 10});
        }
    }
}

TEST_CASE("Random shards give the results of their whole batch", "[kernels]") {
    const unsigned seed = GENERATE(seeds(0, 30));
    CAPTURE(seed);
    Dice dice(seed);
    const Dims sizes{dice.roll(0, 2), dice.roll(1, 9), dice.roll(0, 3)};
    const Dims dims{sizes[0] + sizes[1] + sizes[2], dice.roll(1, 20),
                    seed % 10 == 0 ? 2500 : dice.roll(1, 70)};
    const Layout layout = dice.layout();
    Problem whole(describe(dims, dice.pick({Type::f32, Type::f32, Type::bf16, Type::f64}), layout));
    whole.flags = Flags::use_scale | Flags::use_shift | dice.maybe(Flags::fuse_norm_relu);
    dice.choose_extras(whole);
    if (dice.one_in(2)) dice.choose_steps(whole);
    whole.left_out.clear();
    whole.fill_the_rest(seed);
    check_sharded(whole, layout, sizes);
}

TEST_CASE("Shards train through an activation that has no mask", "[kernels]") {
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last);
    Problem whole(describe({7, 12, 20}, Type::f32, layout));
    whole.flags = Flags::use_scale | Flags::use_shift;
    whole.post_op = GENERATE(silu(), leaky_relu(0));
    whole.fill_the_rest(0);
    check_sharded(whole, layout, {2, 0, 5});
}

TEST_CASE("Moments keep the digits and the range that f32 lacks", "[kernels]") {
    const Values means{1e4, -3e6, 0, 1e-20};
    const Values spreads{1, 2, 1e30, 1e-24};
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last);
    Problem whole(describe({7, 4, 33}, Type::f32, layout));
    whole.epsilon = 0;
    whole.flags = Flags::use_inv_std;
    whole.fill(BNORM_ARG_SRC, [&](int64_t c, int64_t position) {
        return means[c] + spreads[c] * std::sin(position);
    });
    whole.fill_the_rest(0);
    check_sharded(whole, layout, {2, 0, 5});
}

TEST_CASE("Counts past 2^24 merge exactly, and a batch of no elements changes nothing",
          "[kernels]") {
    for (const std::string &merge : merge_implementations()) {
        CHECK(merged({0x1p40, 3, 0, 1, 3, 0}, 2, merge) == Values{0x1p40 + 1, 3, 0});
        CHECK(merged(Values(6, 0), 2, merge) == Values(3, 0));
    }
    Problem problem({{0, 1}, Type::f32, Tag::nc});
    problem.pass = Pass::forward_training;
    problem.flags = Flags::update_running_stats;
    problem.phase = bnorm::phase::apply;
    problem.inputs = {{BNORM_ARG_MOMENTS, {0, 0, 0}},
                      {BNORM_ARG_RUNNING_MEAN, {2}},
                      {BNORM_ARG_RUNNING_VARIANCE, {3}}};
    const ValuesByArgument out = run(problem, "");
    CHECK(out.at(BNORM_ARG_RUNNING_MEAN) == Values{2});
    CHECK(out.at(BNORM_ARG_RUNNING_VARIANCE) == Values{3});
}

TEST_CASE("A batch that is all masked leaves the statistics alone, in phases too", "[kernels]") {
    Problem problem({{4, 2}, Type::f32, Tag::nc});
    problem.pass = Pass::forward_training;
    problem.flags = Flags::use_inv_std;
    problem.phase = GENERATE(bnorm::phase::all, bnorm::phase::apply);
    problem.mask = {{4, 1}, Type::u8, Tag::nc};
    problem.inputs = {{BNORM_ARG_MASK, Values(4, 0)}, {BNORM_ARG_MOMENTS, Values(6, 0)}};
    problem.fill_the_rest(0);
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_DST) == Values(8, 0));
        for (const int untouched : {BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_INV_STD})
            check_repeats(out.at(untouched), {NAN});
    });
}

TEST_CASE("A shard cannot find a variance again, so it gives NaN and not zeros", "[kernels]") {
    const double size = GENERATE(1e20, 1e-25);
    Problem whole = column_of({size, 2 * size, 3 * size, 4 * size});
    whole.epsilon = 0;
    whole.pass = Pass::backward;
    whole.fill_the_rest(0);
    for (const std::string &implementation : whole.implementations()) {
        Shards shards(whole, Layout::plain, {3, 1, 0}, implementation);
        check_repeats(shards.train(merge_implementations()[0]).at(BNORM_ARG_DIFF_SRC), {NAN});
    }
    whole.flags = Flags::use_inv_std;
    check_sharded(whole, Layout::plain, {3, 1, 0});
}

TEST_CASE("A wrong merge is refused") {
    check_invalid([] { MergeDesc(engine(), 0, 4); }, {"shards is 0"});
    check_invalid([] { MergeDesc(engine(), 2, -1); }, {"channels is -1"});
    check_invalid([] { MergeDesc(engine(), INT64_MAX, 4); }, {"2^56"});
}
