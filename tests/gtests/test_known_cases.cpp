// Inputs that have broken other normalization kernels, with results worked out beforehand.
#include <cmath>

#include "support/catch.hpp"
#include "support/checks.hpp"
#include "support/skip.hpp"

using namespace test;

namespace {

Layout any_layout() { return GENERATE(Layout::plain, Layout::channels_last, Layout::blocked16); }

// Asks for both parameter gradients, with a scale of 1.
void ask_for_gradients(Problem &problem, double shift = 0) {
    problem.pass = Pass::backward;
    problem.flags |= Flags::use_scale | Flags::use_shift;
    problem.inputs[BNORM_ARG_SCALE] = Values(problem.src.get_dims()[1], 1);
    problem.inputs[BNORM_ARG_SHIFT] = Values(problem.src.get_dims()[1], shift);
}

}  // namespace

TEST_CASE("Large mean", "[kernels]") {
    Problem problem(describe({2, 3, 4, 4}, Type::f32, any_layout()));
    ask_for_gradients(problem);
    problem.fill(BNORM_ARG_SRC,
                 [](int64_t /*channel*/, int64_t position) { return 40000 + position % 4; });
    problem.fill(BNORM_ARG_DIFF_DST,
                 [](int64_t /*channel*/, int64_t position) { return position % 4 == 0; });
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_MEAN) == Values(3, 40001.5));
        CHECK(out.at(BNORM_ARG_VARIANCE) == Values(3, 1.25));
        check_repeats(out.at(BNORM_ARG_DST), y4);
        check_repeats(out.at(BNORM_ARG_DIFF_SRC), dx4);
        check_repeats(out.at(BNORM_ARG_DIFF_SCALE), {-10.733083});
        CHECK(out.at(BNORM_ARG_DIFF_SHIFT) == Values(3, 8));
    });
}

TEST_CASE("Folded coefficients", "[kernels]") {
    Problem problem(describe({1, 1, 2}, Type::f32, any_layout()));
    problem.pass = Pass::forward_training;
    problem.inputs = {{BNORM_ARG_SRC, {100, 100}}};
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_DST) == Values{0, 0});
    });

    problem.flags = Flags::use_global_stats;
    problem.inputs = {
        {BNORM_ARG_SRC, {999999, 1000001}}, {BNORM_ARG_MEAN, {1e6}}, {BNORM_ARG_VARIANCE, {1}}};
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        check_repeats(out.at(BNORM_ARG_DST), {-0.999995, 0.999995});
    });
}

TEST_CASE("Squares overflow", "[kernels]") {
    Problem problem = column_of({1e30, -1e30, 1e30, -1e30});
    problem.flags = Flags::use_inv_std;
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        check_values(out.at(BNORM_ARG_INV_STD), {{1e-30}, {5e-36}});
        check_repeats(out.at(BNORM_ARG_DST), {1, -1});
        CHECK(out.at(BNORM_ARG_VARIANCE) == Values{INFINITY});
    });
}

TEST_CASE("16-bit squares", "[kernels]") {
    for_each_implementation(column_of({512, -512, 512, -512}, Type::f16),
                            [](const ValuesByArgument &out) {
                                CHECK(out.at(BNORM_ARG_VARIANCE) == Values{262144});
                                CHECK(out.at(BNORM_ARG_DST) == Values{1, -1, 1, -1});
                            });
}

TEST_CASE("16-bit sums", "[kernels][large]") {
    Problem problem(describe({1, 16, 257, 256}, Type::f16, any_layout()));
    problem.pass = Pass::forward_training;
    problem.fill(BNORM_ARG_SRC,
                 [](int64_t /*channel*/, int64_t position) { return position % 2 == 0 ? 1 : -1; });
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_VARIANCE) == Values(16, 1));
        CHECK((out.at(BNORM_ARG_DST) == problem.inputs[BNORM_ARG_SRC]));
    });
}

TEST_CASE("Epsilon", "[kernels]") {
    for_each_implementation(column_of({-0.001, 0.001}), [](const ValuesByArgument &out) {
        check_repeats(out.at(BNORM_ARG_DST), {-0.3015113, 0.3015113});
    });

    Problem zeros = column_of({0, 0, 0}, Type::f16);
    zeros.epsilon = 1e-12F;
    for_each_implementation(
        zeros, [](const ValuesByArgument &out) { CHECK(out.at(BNORM_ARG_DST) == Values(3, 0)); });
}

TEST_CASE("Epsilon is not stored in the variance", "[kernels]") {
    Problem problem = column_of({-1, 1});
    problem.epsilon = 1;
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_VARIANCE) == Values{1});
        check_repeats(out.at(BNORM_ARG_DST), {-0.7071068, 0.7071068});
    });
}

TEST_CASE("One value a channel", "[kernels]") {
    Problem problem(describe({1, 4, 1, 1}, Type::f32, any_layout()));
    ask_for_gradients(problem, 0.5);
    problem.fill_the_rest(0);
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_DST) == Values(4, 0.5));
        CHECK(out.at(BNORM_ARG_VARIANCE) == Values(4, 0));
        CHECK(out.at(BNORM_ARG_DIFF_SRC) == Values(4, 0));
    });
}

TEST_CASE("Empty", "[kernels]") {
    const Dims dims = GENERATE(Dims{0, 5, 9}, Dims{2, 5, 0}, Dims{0, 0});
    Problem problem(describe(dims, Type::f32, any_layout()));
    problem.flags = GENERATE(Flags::none, Flags::fuse_norm_add_relu);
    ask_for_gradients(problem);
    for_each_implementation(problem, [&](const ValuesByArgument &out) {
        for (const double untouched : out.at(BNORM_ARG_MEAN)) CHECK(std::isnan(untouched));
        CHECK(out.at(BNORM_ARG_DIFF_SCALE) == Values(dims[1], 0));
        CHECK(out.at(BNORM_ARG_DIFF_SHIFT) == Values(dims[1], 0));
    });
}

namespace {

// Only two pages of the buffer are ever touched.
void check_far_offsets(Type type) {
    constexpr int64_t batch_stride = (int64_t{1} << 31) + 8;
    const Desc spread({2, 1, 4}, type, {batch_stride, 4, 1});
    const auto size = static_cast<int64_t>(bnorm::memory::data_type_size(type));
    // With a second row, the library would also allocate the gap after it.
    const Desc span({batch_stride + 4}, type, Tag::x);
    bnorm_memory_t allocated = nullptr;
    if (bnorm_memory_create(&allocated, span.get(), engine().get(), BNORM_MEMORY_ALLOCATE) !=
        bnorm_success) {
        skip(bnorm::get_last_error());
    }
    const bnorm::memory buffer(allocated);
    const bnorm::memory memory(spread, engine(), buffer.get_data_handle());
    const auto visit = [&](const auto &with_element) {
        stream().wait();
        auto *data = memory.map_data<char>();
        for (int i = 0; i < 8; ++i) with_element(i, data + (i / 4 * batch_stride + i % 4) * size);
        memory.unmap_data(data);
    };

    ForwardDesc desc(engine(), Pass::forward_inference, spread, spread, 1e-5F, Flags::none);
    do {
        INFO(desc.impl_info_str());
        visit([&](int i, char *element) { encode(type, i % 4 + 1, element); });
        bnorm::primitive(desc).execute(stream(),
                                       {{BNORM_ARG_SRC, memory}, {BNORM_ARG_DST, memory}});
        Values dst(8);
        visit([&](int i, char *element) { dst[i] = decode(type, element); });
        check_repeats(dst, y4, type);
    } while (desc.next_impl());
}

}  // namespace

TEST_CASE("64-bit offsets in f16", "[.far_f16]") { check_far_offsets(Type::f16); }
TEST_CASE("64-bit offsets in f32", "[.far_f32]") { check_far_offsets(Type::f32); }

// It has deadlocked kernels whose work-items leave before a barrier.
TEST_CASE("Barriers", "[kernels][barriers]") {
    Problem problem({GENERATE(Dims{1, 3, 1, 4}, Dims{5, 33, 1, 4}), Type::f32, Tag::nhwc});
    problem.fill(BNORM_ARG_SRC, [](int64_t /*channel*/, int64_t position) { return position % 4; });
    problem.fill(BNORM_ARG_DIFF_DST,
                 [](int64_t /*channel*/, int64_t position) { return position % 4 == 0; });
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        check_repeats(out.at(BNORM_ARG_DIFF_SRC), dx4);
    });
}

TEST_CASE("Mixed layouts", "[kernels]") {
    const Dims dims{2, 2, 1, 2};
    Problem problem({dims, Type::f32, GENERATE(Tag::nchw, Tag::nhwc)});
    problem.diff_dst = {dims, Type::f32, GENERATE(Tag::nchw, Tag::nhwc)};
    problem.diff_src = {dims, Type::f32, GENERATE(Tag::nchw, Tag::nhwc)};
    ask_for_gradients(problem);
    problem.inputs[BNORM_ARG_SRC] = {1, 2, 10, 30, 3, 4, 20, 60};
    problem.inputs[BNORM_ARG_DIFF_DST] = {1, 0, 0, 1, 0, 0, 0, -1};
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        check_repeats(out.at(BNORM_ARG_DIFF_SCALE), {-1.3416354, -1.6035674});
        check_repeats(out.at(BNORM_ARG_DIFF_SRC), {dx4[0], dx4[1], -0.0229081, 0.0534522, dx4[2],
                                                   dx4[3], -0.0114541, -0.0190901});
    });
}

TEST_CASE("Views", "[kernels]") {
    // The second has gaps after its rows, which hold NaN and must stay as they are.
    const Dims dims{2, 3, 12, 12};
    Problem problem({dims, Type::f32, GENERATE(Dims{144, 288, 12, 1}, Dims{540, 180, 15, 1})});
    problem.diff_dst = {dims, Type::f32, Dims{0, 0, 0, 0}};
    ask_for_gradients(problem);
    problem.fill(BNORM_ARG_SRC, [](int64_t c, int64_t position) { return 10 * c + position % 4; });
    problem.inputs[BNORM_ARG_DIFF_DST] = Values(count_of(dims), 1);
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        CHECK(out.at(BNORM_ARG_MEAN) == Values{1.5, 11.5, 21.5});
        check_repeats(out.at(BNORM_ARG_DST), y4);
        check_repeats(out.at(BNORM_ARG_DIFF_SRC), {0});
        CHECK(out.at(BNORM_ARG_DIFF_SHIFT) == Values(3, 288));
    });
}

TEST_CASE("One bad batch spoils only its own channel", "[kernels]") {
    Problem problem({{4, 2}, Type::f16, Tag::nc});
    problem.pass = Pass::forward_training;
    problem.inputs = {{BNORM_ARG_SRC, {1, 1, INFINITY, 2, 3, 3, 4, 4}}};
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        check_repeats(out.at(BNORM_ARG_DST), {NAN, y4[0], NAN, y4[1], NAN, y4[2], NAN, y4[3]},
                      Type::f16);
    });
}

TEST_CASE("Frozen statistics", "[kernels]") {
    Problem problem = column_of({1, 2, 3, 4});
    ask_for_gradients(problem);
    problem.flags |= Flags::use_global_stats;
    problem.inputs[BNORM_ARG_MEAN] = {0};
    problem.inputs[BNORM_ARG_VARIANCE] = {4};
    problem.inputs[BNORM_ARG_SCALE] = {2};
    problem.inputs[BNORM_ARG_DIFF_DST] = Values(4, 1);
    for_each_implementation(problem, [](const ValuesByArgument &out) {
        check_repeats(out.at(BNORM_ARG_DIFF_SRC), {0.99999875});
        check_repeats(out.at(BNORM_ARG_DIFF_SCALE), {4.99999375});
        CHECK(out.at(BNORM_ARG_DIFF_SHIFT) == Values{4});
    });
}
