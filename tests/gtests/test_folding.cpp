// Folding a batch normalization into the layer before it.
#include <cmath>

#include "support/checks.hpp"
#include "support/refusal.hpp"

using namespace test;

namespace {

using FoldingDesc = bnorm::folding::primitive_desc;

const Flags scale_and_shift = Flags::use_scale | Flags::use_shift;

struct Layer {
    const char *name;
    Dims dims;
    int channel_axis;
    int group_axis;
    int64_t groups;
    // The output channel of the weight at these indices.
    int64_t (*channel)(const Dims &);
};

const Layer layers[] = {
    {"linear", {6, 5}, 0, 0, 1, [](const Dims &i) { return i[0]; }},
    {"linear, inputs first", {5, 70}, -1, 0, 1, [](const Dims &i) { return i[1]; }},
    {"convolution", {40, 33, 3, 3}, 0, 0, 1, [](const Dims &i) { return i[0]; }},
    {"grouped", {6, 2, 3, 3}, 0, 0, 3, [](const Dims &i) { return i[0]; }},
    {"grouped, with an axis for it",
     {3, 2, 4, 3, 3},
     1,
     0,
     3,
     [](const Dims &i) { return i[0] * 2 + i[1]; }},
    {"depthwise", {8, 1, 3, 3}, 0, 0, 8, [](const Dims &i) { return i[0]; }},
    {"depthwise, channels last",
     {3, 3, 4, 2},
     3,
     2,
     4,
     [](const Dims &i) { return i[2] * 2 + i[3]; }},
    {"transposed", {4, 6, 2, 2}, 1, 0, 1, [](const Dims &i) { return i[1]; }},
    {"transposed and grouped",
     {6, 5, 2, 2},
     1,
     0,
     2,
     [](const Dims &i) { return i[0] / 3 * 5 + i[1]; }},
};

Values waves(int64_t count, double middle, Type type) {
    Values values(count);
    for (int64_t i = 0; i < count; ++i)
        values[i] = round_to(type, middle + std::sin(middle * 7 + static_cast<double>(i)));
    return values;
}

void expect(Expected &expected, double value, Type type) {
    expected.values.push_back(value);
    expected.bounds.push_back(1e-14 + rounding_error(type, value));
}

}  // namespace

TEST_CASE("Folding", "[host]") {
    const Call call(
        FoldingDesc(engine(), {{1, 1}, Type::f32, Tag::ab}, Type::f32, 0, 0, 1, 0, scale_and_shift),
        {{BNORM_ARG_WEIGHTS, {2}},
         {BNORM_ARG_BIAS, {3}},
         {BNORM_ARG_MEAN, {1}},
         {BNORM_ARG_VARIANCE, {4}},
         {BNORM_ARG_SCALE, {4}},
         {BNORM_ARG_SHIFT, {5}}});
    call.run();
    CHECK(call.tensors.at(BNORM_ARG_FOLDED_WEIGHTS).values() == Values{4});
    CHECK(call.tensors.at(BNORM_ARG_FOLDED_BIAS).values() == Values{9});
}

TEST_CASE("Each kind of layer folds, rounded once", "[host]") {
    const Type type = GENERATE(Type::f32, Type::bf16, Type::f64);
    const Layout layout = GENERATE(Layout::plain, Layout::channels_last, Layout::blocked8);
    const bool has_bias = GENERATE(true, false);
    const bool in_place = GENERATE(true, false);
    for (const Layer &layer : layers) {
        const Desc weights = describe(layer.dims, type, layout);
        CAPTURE(layer.name, text_of(weights), has_bias, in_place);
        const FoldingDesc desc(engine(), weights, type, layer.channel_axis, layer.group_axis,
                               layer.groups, 0.25F, scale_and_shift);
        const int64_t channels = desc.mean_desc().get_dims()[0];
        ValuesByArgument in{
            {BNORM_ARG_WEIGHTS, waves(count_of(layer.dims), 0, type)},
            {BNORM_ARG_BIAS, has_bias ? waves(channels, 1, type) : Values(channels)}};
        for (const int id :
             {BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_SCALE, BNORM_ARG_SHIFT}) {
            in[id] = waves(channels, id - 47, Type::f32);
        }
        Call call(desc, in);
        if (in_place) {
            call.tensors.at(BNORM_ARG_FOLDED_WEIGHTS) = call.tensors.at(BNORM_ARG_WEIGHTS);
            call.tensors.at(BNORM_ARG_FOLDED_BIAS) = call.tensors.at(BNORM_ARG_BIAS);
        }
        if (!has_bias) call.tensors.erase(BNORM_ARG_BIAS);
        call.run();

        const auto gain = [&](int64_t c) {
            return in[BNORM_ARG_SCALE][c] / std::sqrt(in[BNORM_ARG_VARIANCE][c] + 0.25);
        };
        Expected folded_weights;
        Expected folded_bias;
        for (int64_t i = 0; i < count_of(layer.dims); ++i) {
            expect(folded_weights,
                   in[BNORM_ARG_WEIGHTS][i] * gain(layer.channel(indices_of(layer.dims, i))), type);
        }
        for (int64_t c = 0; c < channels; ++c) {
            expect(
                folded_bias,
                (in[BNORM_ARG_BIAS][c] - in[BNORM_ARG_MEAN][c]) * gain(c) + in[BNORM_ARG_SHIFT][c],
                type);
        }
        const ValuesByArgument out =
            call.values_of({BNORM_ARG_FOLDED_WEIGHTS, BNORM_ARG_FOLDED_BIAS});
        check_values(out.at(BNORM_ARG_FOLDED_WEIGHTS), folded_weights);
        check_values(out.at(BNORM_ARG_FOLDED_BIAS), folded_bias);
    }
}

TEST_CASE("A wrong folding is refused") {
    const auto with = [](int channel_axis, int64_t groups, Type bias = Type::f32,
                         Flags flags = Flags::none) {
        return [=] {
            FoldingDesc(engine(), {{6, 4, 3}, Type::f32, Tag::abc}, bias, channel_axis, 0, groups,
                        0, flags);
        };
    };
    check_invalid(with(3, 1), {"channel_axis is 3", "from -3 to 2"});
    check_invalid(with(1, 4), {"groups is 4", "divisor of 6"});
    check_invalid(with(1, 0), {"groups is 0"});
    check_invalid(with(0, 1, Type::f32, Flags::fuse_norm_relu), {"no flag 8"});
    check_unimplemented(with(0, 1, Type::s32), {"bias_data_type is s32"});
    if (on_gpu()) check_unimplemented(with(0, 1), {"CPU engine"});
}
