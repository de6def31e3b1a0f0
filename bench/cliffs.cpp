#include "cliffs.hpp"

#include <bnorm.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>

#include "timing.hpp"

namespace bench {
namespace {

using namespace bnorm;
using Desc = memory::desc;
using Dims = memory::dims;
using Tag = memory::format_tag;

constexpr auto f32 = memory::data_type::f32;

// A normalization with scale and shift. Its result is dense.
struct Case {
    Desc src;
    Desc other;             // dst, or diff_dst.
    std::vector<int> axes;  // Those that layer normalization reduces. Batch normalization has none.
    bool backward = false;
    double nan_share = 0;       // Of src.
    double infinity_share = 0;  // Of diff_dst.
    float offset = 0;           // Of src.
};

struct Cliff {
    std::string kind;
    std::string name;
    Case awkward;
    Case ordinary;
};

Desc dense(const Dims &dims, Tag tag) { return {dims, f32, tag}; }

Desc window(const Dims &parent, Tag tag, const Dims &dims, const Dims &start) {
    return dense(parent, tag).submemory_desc(dims, start);
}

// Rows of 768, as many as make up these elements.
Desc usual_rows(const Desc &like) {
    memory::dim elements = 1;
    for (const memory::dim size : like.get_dims()) elements *= size;
    return dense({elements / 768, 768}, Tag::ab);
}

class Cliffs {
public:
    // Each case is timed in training and backward.
    void add(const std::string &kind, const std::string &name, Case awkward, Case ordinary) {
        for (const bool backward : {false, true}) {
            if (!backward && awkward.infinity_share > 0) continue;
            awkward.backward = ordinary.backward = backward;
            all.push_back({kind, name, awkward, ordinary});
        }
    }

    void add_batch(const std::string &kind, const std::string &name, const Desc &src, Tag usual) {
        const Desc other = dense(src.get_dims(), usual);
        add(kind, name, {src, other, {}}, {other, other, {}});
    }

    void add_layer(const std::string &kind, const std::string &name, const Desc &src,
                   int axis = -1) {
        add(kind, name, {src, Desc(src.get_dims(), f32, Dims()), {axis}},
            {usual_rows(src), usual_rows(src), {1}});
    }

    void add_awkward_data(const std::string &name, const Case &ordinary) {
        Case shifted = ordinary;
        shifted.offset = 10000;
        add("offset", name + ", far from zero", shifted, ordinary);
        Case spoiled = ordinary;
        spoiled.infinity_share = 0.001;
        add("not finite", name + ", 0.1% infinite gradients", spoiled, ordinary);
        spoiled.infinity_share = 0;
        spoiled.nan_share = 1;
        add("not finite", name + ", all NaN", spoiled, ordinary);
        spoiled.nan_share = 1e-5;
        add("not finite", name + ", a few NaNs", spoiled, ordinary);
    }

    std::vector<Cliff> all;
};

std::vector<Cliff> all_cliffs() {
    const Dims image{8, 64, 56, 56};
    const Desc nchw = dense(image, Tag::nchw);
    const Desc nhwc = dense(image, Tag::nhwc);
    const Desc rows = dense({2048, 768}, Tag::ab);
    Cliffs c;

    c.add_batch("gaps", "nchw with padded rows",
                window({8, 64, 56, 64}, Tag::nchw, image, {0, 0, 0, 0}), Tag::nchw);
    c.add_batch("gaps", "an nhwc crop", window({8, 64, 64, 64}, Tag::nhwc, image, {0, 0, 4, 4}),
                Tag::nhwc);
    c.add_layer("gaps", "56x56 of 63x63 tokens",
                window({4, 63, 63, 96}, Tag::abcd, {4, 56, 56, 96}, {0, 0, 0, 0}));
    const Desc blocked = dense(image, Tag::nChw32c);
    c.add("gaps", "nChw32c", {blocked, blocked, {}}, {nhwc, nhwc, {}});

    const Desc query = window({8, 256, 36, 64}, Tag::abcd, {8, 256, 12, 64}, {0, 0, 0, 0});
    c.add_layer("views", "Q of QKV, for each head", query);
    c.add_layer("views", "the same, transposed", query.permute_axes({0, 2, 1, 3}));
    c.add_layer("views", "K of 2 heads among 12",
                window({8, 1536, 12, 64}, Tag::abcd, {8, 1536, 2, 64}, {0, 0, 8, 0}));
    c.add_layer("views", "x[:, 1:]", window({16, 197, 768}, Tag::abc, {16, 196, 768}, {0, 1, 0}));

    c.add_awkward_data("nchw", {nchw, nchw, {}});
    c.add_awkward_data("nhwc", {nhwc, nhwc, {}});
    c.add_awkward_data("rows", {rows, rows, {1}});

    c.add("layouts", "nchw to nhwc", {nchw, nhwc, {}}, {nchw, nchw, {}});
    c.add("layouts", "nhwc to nchw", {nhwc, nchw, {}}, {nhwc, nhwc, {}});

    c.add_batch("lopsided", "RGB out of RGBA",
                window({8, 4, 224, 224}, Tag::nhwc, {8, 3, 224, 224}, {0, 0, 0, 0}), Tag::nhwc);
    c.add_layer("lopsided", "C of 2x2 planes", dense({512, 768, 2, 2}, Tag::nchw), 1);
    c.add_layer("lopsided", "one row of 786,432", dense({1, 786432}, Tag::ab));
    for (const memory::dim width : {2, 3, 4, 6, 8, 12, 16, 24})
        c.add_layer("lopsided", "rows of " + std::to_string(width),
                    dense({1572864 / width, width}, Tag::ab));
    return c.all;
}

memory random_tensor(const Desc &md, const engine &cpu, float low, float high, double share,
                     float special) {
    const memory::dim count =
        md.get_submemory_offset() + static_cast<memory::dim>(md.get_size() / sizeof(float));
    memory tensor(md, cpu);
    std::minstd_rand random(1);
    std::generate_n(static_cast<float *>(tensor.get_data_handle()), count, [&] {
        return std::bernoulli_distribution(share)(random)
                   ? special
                   : std::uniform_real_distribution<float>(low, high)(random);
    });
    return tensor;
}

std::pair<primitive_desc, primitive_desc> describe(const Case &c, const engine &cpu) {
    const auto both = normalization_flags::use_scale | normalization_flags::use_shift;
    const Desc like_src(c.src.get_dims(), f32, Tag::any);
    if (c.axes.empty()) {
        const batch_normalization_forward::primitive_desc forward(cpu, prop_kind::forward_training,
                                                                  c.src, c.other, 1e-5F, both);
        return {forward,
                batch_normalization_backward::primitive_desc(cpu, prop_kind::backward, like_src,
                                                             c.other, c.src, 1e-5F, both, forward)};
    }
    primitive_attr attr;
    attr.set_reduced_axes(c.axes);
    const layer_normalization_forward::primitive_desc forward(cpu, prop_kind::forward_training,
                                                              c.src, c.other, 1e-5F, both, attr);
    return {forward, layer_normalization_backward::primitive_desc(
                         cpu, prop_kind::backward, like_src, c.other, c.src, forward.mean_desc(),
                         1e-5F, both, forward, attr)};
}

Contender contender_for(const Case &c) {
    const engine cpu(engine::kind::cpu, 0);
    const stream queue(cpu);
    const auto [forward, backward] = describe(c, cpu);
    std::unordered_map<int, memory> args{
        {BNORM_ARG_SRC, random_tensor(c.src, cpu, c.offset - 1, c.offset + 3, c.nan_share, NAN)},
        {BNORM_ARG_DIFF_DST, random_tensor(c.other, cpu, -1, 1, c.infinity_share, INFINITY)}};
    for (const int id :
         {BNORM_ARG_DST, BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_SCALE, BNORM_ARG_SHIFT})
        args[id] = random_tensor(forward.arg_desc(id), cpu, 0.5F, 1.5F, 0, 0);
    for (const int id : {BNORM_ARG_DIFF_SRC, BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT})
        args[id] = random_tensor(backward.arg_desc(id), cpu, 0, 1, 0, 0);

    primitive(forward).execute(queue, args);
    const primitive_desc &timed = c.backward ? backward : forward;
    return {timed.impl_info_str(),
            [queue, args, ready = primitive(timed)] { ready.execute(queue, args); }};
}

}  // namespace

void run_cliffs(const Options &options) {
    std::printf(options.csv ? "%s,%s,%s,%s,%s,%s,%s\n" : "%-11s %-34s %-9s %-14s %9s %11s %6s\n",
                "kind", "case", "pass", "bnorm", "us", "ordinary_us", "cost");
    for (const Cliff &cliff : all_cliffs()) {
        const Contender awkward = contender_for(cliff.awkward);
        const std::vector<double> seconds =
            time_in_turns({awkward, contender_for(cliff.ordinary)}, options.seconds);
        std::printf(options.csv ? "%s,\"%s\",%s,%s,%.3f,%.3f,%.3f\n"
                                : "%-11s %-34s %-9s %-14s %9.1f %11.1f %6.2f\n",
                    cliff.kind.c_str(), cliff.name.c_str(),
                    cliff.awkward.backward ? "backward" : "training",
                    awkward.implementation.c_str(), seconds[0] * 1e6, seconds[1] * 1e6,
                    seconds[0] / seconds[1]);
        std::fflush(stdout);
    }
}

}  // namespace bench
