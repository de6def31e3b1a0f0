// Layer normalization: known rows, random problems against the oracle, descriptors.
#include <cmath>

#include "support/checks.hpp"
#include "support/dice.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

Problem layer_norm(const Desc &data, Flags flags = Flags::use_scale | Flags::use_shift) {
    Problem problem(data);
    problem.layer = true;
    problem.flags = flags;
    return problem;
}

Problem row_of(const Values &values, Type type = Type::f32) {
    Problem problem =
        layer_norm({{1, static_cast<int64_t>(values.size())}, type, Tag::ab}, Flags::none);
    problem.pass = Pass::forward_training;
    problem.fill(BNORM_ARG_SRC,
                 [&](int64_t /*row*/, int64_t position) { return values[position]; });
    return problem;
}

}  // namespace

TEST_CASE("A row with a large mean", "[kernels]") {
    Problem problem = row_of({40000, 40001, 40002, 40003});
    problem.pass = Pass::backward;
    problem.inputs[BNORM_ARG_DIFF_DST] = {1, 0, 0, 0};
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_MEAN) == Values{40001.5});
        CHECK(out.at(BNORM_ARG_VARIANCE) == Values{1.25});
        check_repeats(out.at(BNORM_ARG_DST), y4);
        check_repeats(out.at(BNORM_ARG_DIFF_SRC), dx4);
    });
}

TEST_CASE("A row's epsilon", "[kernels]") {
    for_each_implementation(row_of({-0.001, 0.001}), [](const ValuesByArgument &out) {
        check_repeats(out.at(BNORM_ARG_DST), {-0.3015113, 0.3015113});
    });
    Problem zeros = row_of({0, 0, 0}, Type::f16);
    zeros.epsilon = 1e-12F;
    for_each_implementation(
        zeros, [](const ValuesByArgument &out) { CHECK(out.at(BNORM_ARG_DST) == Values(3, 0)); });
}

TEST_CASE("A row whose squares overflow", "[kernels]") {
    Problem problem = row_of({1e30, -1e30, 1e30, -1e30});
    problem.flags = GENERATE(Flags::none, Flags::rms_norm);
    problem.one_step = GENERATE(false, true);
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        check_repeats(out.at(BNORM_ARG_DST), {1, -1});
    });
}

TEST_CASE("Random dense layer normalizations run on vector kernels and match the oracle",
          "[kernels]") {
    const unsigned seed = GENERATE(seeds(0, 300));
    CAPTURE(seed);
    Dice dice(seed);
    const auto rank = static_cast<int>(dice.roll(2, 5));
    Dims dims = dice.dims(rank, 4000);
    if (dice.one_in(2)) std::swap(dims[1], dims.back());
    Problem problem = layer_norm(describe(dims, dice.type(), Layout::plain));
    if (dice.one_in(2)) {
        const int64_t first = dice.roll(0, rank - 1);
        problem.axes.emplace(dice.roll(1, rank - first));
        std::iota(problem.axes->begin(), problem.axes->end(), first);
    }
    dice.choose_layer_options(problem);
    dice.choose_types(problem, Layout::plain);
    check_on_vector_kernels(problem, seed);
}

TEST_CASE("Layer normalizations with any axes, layouts and statistics match the oracle",
          "[kernels]") {
    const unsigned seed = GENERATE(seeds(1000, 1200));
    CAPTURE(seed);
    Dice dice(seed);
    const Dims dims = dice.dims(dice.roll(2, 5), 1500);
    const Type type = dice.type();
    const auto any_desc = [&] {
        return dice.one_in(3) ? dice.strided(dims, type) : describe(dims, type, dice.layout());
    };
    Problem problem = layer_norm(any_desc());
    if (dice.one_in(4)) problem.dst = problem.diff_dst = any_desc();
    if (dice.one_in(2)) {
        problem.axes.emplace();
        for (int axis = 0; axis < static_cast<int>(dims.size()); ++axis) {
            if (dice.one_in(2)) problem.axes->push_back(axis);
        }
    }
    if (dice.one_in(2)) {
        problem.stats = dice.strided(problem.forward_desc().arg_desc(BNORM_ARG_MEAN).get_dims(),
                                     dice.one_in(4) ? dice.type() : Type::f32);
    }
    dice.choose_layer_options(problem);
    problem.fill_the_rest(seed);
    check_every_implementation(problem);
}

TEST_CASE("Rows of every short length work", "[kernels]") {
    const Type type = GENERATE(Type::f32, Type::bf16);
    for (int64_t length = 1; length <= 67; ++length) {
        check_on_vector_kernels(layer_norm({{37, length}, type, Tag::ab}), length);
    }
}

TEST_CASE("Rows that are copied into batches match the oracle", "[kernels]") {
    const int64_t length = GENERATE(3, 16, 40);
    const Type type = GENERATE(Type::f32, Type::bf16);
    const Dims heads{70, 2, length};
    Problem keys = layer_norm({heads, type, Tag::abc});
    keys.src = Desc({70, 12, length}, type, Tag::abc).submemory_desc(heads, {0, 8, 0});
    check_on_vector_kernels(keys, 1);

    Problem small_planes = layer_norm({{70, length, 2, 2}, type, Tag::nchw});
    small_planes.axes = {{1}};
    check_on_vector_kernels(small_planes, 2);
}

TEST_CASE("A row that needs f64 leaves the bits of its neighbours alone", "[kernels]") {
    const int64_t length = GENERATE(3, 8, 100);
    Problem plain = layer_norm({{41, length}, Type::f32, Tag::ab});
    plain.fill_the_rest(1);
    Problem mixed = plain;
    const int64_t odd_row = 17;
    for (int64_t i = 0; i < length; ++i)
        mixed.inputs[BNORM_ARG_SRC][odd_row * length + i] *= 0x1p100;
    for (const std::string &name : plain.implementations()) {
        CAPTURE(length, name);
        Values expected = run(plain, name).at(BNORM_ARG_DST);
        const Values actual = run(mixed, name).at(BNORM_ARG_DST);
        for (int64_t i = odd_row * length; i < (odd_row + 1) * length; ++i) {
            CHECK(std::isfinite(actual[i]));
            expected[i] = actual[i];
        }
        CHECK((actual == expected));
    }
}

// A batch may be summed while the one before it is written, unless either has a row for f64.
TEST_CASE("A row has the same bits in any batch", "[kernels]") {
    const int64_t length = GENERATE(43, 300);
    const int64_t rows = 70000 / length;
    const Flags flags = GENERATE(Flags::none, Flags::use_shift, Flags::rms_norm,
                                 Flags::rms_norm | Flags::use_shift);
    Problem problem = layer_norm({{rows, length}, Type::f32, Tag::ab}, flags | Flags::use_scale);
    problem.pass = Pass::forward_training;
    if (length == 300) problem.src = Desc({rows, length}, Type::f32, Dims{length + 9, 1});
    problem.in_place = length != 300;
    problem.fill_the_rest(1);

    const auto with_rows_in_order = [&](bool reversed) {
        Problem own = problem;
        own.fill(BNORM_ARG_SRC, [&](int64_t place, int64_t position) {
            const int64_t row = reversed ? rows - 1 - place : place;
            const double value =
                std::sin(1000.0 * static_cast<double>(row) + static_cast<double>(position));
            if (row == rows / 3) return value * 0x1p100;
            return row % 400 == 200 ? value + 1000 : value;
        });
        return own;
    };
    const Problem ordinary = with_rows_in_order(false);
    const Problem backwards = with_rows_in_order(true);
    const ForwardTruth truth = forward_oracle(ordinary);
    for (const std::string &name : ordinary.implementations()) {
        INFO(ordinary.text() << "\n" << name);
        const ValuesByArgument outputs = run(ordinary, name);
        check_against_oracle(ordinary, truth, outputs);

        const Values reversed = run(backwards, name).at(BNORM_ARG_DST);
        Values expected;
        for (auto end = reversed.end(); end != reversed.begin(); end -= length)
            expected.insert(expected.end(), end - length, end);
        CHECK((outputs.at(BNORM_ARG_DST) == expected));
    }
}

TEST_CASE("Many rows, long rows and wide images match the oracle", "[kernels][large]") {
    const Dims dims = GENERATE(Dims{9000, 40}, Dims{600, 777}, Dims{70, 4100}, Dims{3, 100003},
                               Dims{3, 96, 2500});
    Problem problem =
        layer_norm(describe(dims, GENERATE(Type::f32, Type::bf16, Type::f64), Layout::plain));
    problem.axes = {1};
    problem.in_place = dims[0] == 600;
    check_on_vector_kernels(problem, 0);
}

TEST_CASE("The one-step variance is close near zero, never negative, and off far from zero",
          "[kernels]") {
    Problem problem = layer_norm({{20, 300}, Type::f32, Tag::ab});
    problem.pass = Pass::forward_training;
    problem.one_step = true;
    const double mean = GENERATE(0.0, 30.0, 1e5);
    problem.fill(BNORM_ARG_SRC, [&](int64_t row, int64_t position) {
        return mean + std::sin(row * 300 + position);
    });
    problem.fill_the_rest(0);
    const Values exact = forward_oracle(problem).outputs.at(BNORM_ARG_VARIANCE).values;
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        const Values &variances = out.at(BNORM_ARG_VARIANCE);
        // The bound of doc/accuracy.md.
        check_values(variances, {exact, Values(20, 5e-6 * (0.5 + mean * mean))});
        CHECK(*std::min_element(variances.begin(), variances.end()) >= 0);
    });
    if (mean == 1e5) CHECK(std::fabs(run(problem, "").at(BNORM_ARG_VARIANCE)[0] - exact[0]) > 0.1);
}

TEST_CASE("An empty layer normalization zeroes its statistics and gradients", "[kernels]") {
    const Dims dims = GENERATE(Dims{0, 5}, Dims{2, 3, 0});
    Problem problem = layer_norm(describe(dims, Type::f32, Layout::plain));
    problem.fill_the_rest(0);
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        for (const int id : {BNORM_ARG_MEAN, BNORM_ARG_VARIANCE})
            CHECK(out.at(id) == Values(problem.channels().count));
        for (const int id : {BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT})
            CHECK(out.at(id) == Values(dims.back()));
    });
}

TEST_CASE("Layer normalization's statistics follow the order of src unless they are described") {
    Problem problem = layer_norm({{5, 3, 8}, Type::bf16, Tag::ntc});
    const bnorm::layer_normalization_forward::primitive_desc desc = problem.forward_desc().get();
    CHECK(desc.get_kind() == bnorm::primitive::kind::layer_normalization);
    CHECK(desc.mean_desc() == Desc({5, 3}, Type::f32, Tag::nt));
    CHECK(desc.weights_desc() == Desc({8}, Type::f32, Tag::x));
    problem.stats = {{5, 3}, Type::f32, Tag::tn};
    CHECK(problem.forward_desc().dst_desc(2) == problem.stats);
}

TEST_CASE("A wrong layer normalization is refused") {
    const auto after = [](const std::function<void(Problem &)> &change) {
        Problem problem = layer_norm({{5, 3, 8}, Type::f32, Tag::tnc});
        change(problem);
        return [=] { problem.implementations(); };
    };
    check_invalid(after([](Problem &p) { p.flags = Flags::fuse_norm_relu; }),
                  {"layer normalization has no flag 8"});
    check_invalid(after([](Problem &p) {
                      p.stats = {{15}, Type::f32, Tag::x};
                  }),
                  {"stat_desc is f32 15", "5x3"});
    check_invalid(after([](Problem &p) {
                      p.stats = {{5, 3}, Type::f32, Dims{0, 1}};
                  }),
                  {"stat_desc", "stride of 0"});
    check_invalid(after([](Problem &p) { p.phase = bnorm::phase::reduce; }), {"attr has a phase"});
    check_unimplemented(after([](Problem &p) {
                            p.diff_src = {{5, 3, 8}, Type::s8, Tag::tnc};
                        }),
                        {"diff_src_desc has type s8"});
    check_unimplemented(after([](Problem &p) { p.scale_shift_type = Type::s8; }),
                        {"scale_shift_data_type is s8"});
    check_unimplemented(after([](Problem &p) { p.scaled = {BNORM_ARG_DST}; }),
                        {"scales", "backward"});
}
