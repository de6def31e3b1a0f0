// One training step in C++: forward with scale, shift and a fused ReLU, then backward.
#include <bnorm.hpp>
#include <cstdio>
#include <vector>

using namespace bnorm;

namespace {

void print(const char *name, const std::vector<float> &values) {
    std::printf("%s:", name);
    for (const float value : values) std::printf(" %.3f", value);
    std::printf("\n");
}

void train() {
    const engine cpu(engine::kind::cpu, 0);
    stream queue(cpu);

    // A batch of four values in one channel. Their distance from zero costs no accuracy.
    const memory::desc data({4, 1}, memory::data_type::f32, memory::format_tag::nc);
    std::vector<float> src = {40000, 40001, 40002, 40003};
    std::vector<float> diff_dst = {1, 1, 1, 1};
    std::vector<float> scale = {2};
    std::vector<float> shift = {0};
    std::vector<float> dst(4);
    std::vector<float> diff_src(4);
    std::vector<float> diff_scale(1);
    std::vector<float> diff_shift(1);

    const float epsilon = 1e-5F;
    const auto flags = normalization_flags::use_scale | normalization_flags::use_shift |
                       normalization_flags::fuse_norm_relu;
    const batch_normalization_forward::primitive_desc forward(cpu, prop_kind::forward_training,
                                                              data, data, epsilon, flags);
    const batch_normalization_backward::primitive_desc backward(
        cpu, prop_kind::backward, data, data, data, epsilon, flags, forward);

    // The library allocates what only passes from forward to backward. Each primitive takes the
    // arguments that it needs.
    const std::unordered_map<int, memory> args = {
        {BNORM_ARG_SRC, {data, cpu, src.data()}},
        {BNORM_ARG_SCALE, {forward.weights_desc(), cpu, scale.data()}},
        {BNORM_ARG_SHIFT, {forward.weights_desc(), cpu, shift.data()}},
        {BNORM_ARG_DST, {data, cpu, dst.data()}},
        {BNORM_ARG_MEAN, {forward.mean_desc(), cpu}},
        {BNORM_ARG_VARIANCE, {forward.variance_desc(), cpu}},
        {BNORM_ARG_WORKSPACE, {forward.workspace_desc(), cpu}},
        {BNORM_ARG_DIFF_DST, {data, cpu, diff_dst.data()}},
        {BNORM_ARG_DIFF_SRC, {data, cpu, diff_src.data()}},
        {BNORM_ARG_DIFF_SCALE, {backward.diff_weights_desc(), cpu, diff_scale.data()}},
        {BNORM_ARG_DIFF_SHIFT, {backward.diff_weights_desc(), cpu, diff_shift.data()}},
    };
    batch_normalization_forward(forward).execute(queue, args);
    batch_normalization_backward(backward).execute(queue, args);
    queue.wait();

    print("dst", dst);
    print("diff_src", diff_src);
    print("diff_scale", diff_scale);
    print("diff_shift", diff_shift);
}

}  // namespace

int main() {
    try {
        train();
        return 0;
    } catch (const error &failure) {
        std::fprintf(stderr, "%s\n", failure.what());
        return 1;
    }
}
