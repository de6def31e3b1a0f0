// oneDNN convolves into whatever layout it likes best, and bnorm normalizes that tensor in place.
#include <bnorm_onednn.hpp>

#include <cmath>
#include <cstdio>
#include <vector>

namespace {

constexpr int batch = 4;
constexpr int channels = 32;
constexpr int side = 14;

// Makes a tensor in the layout that a primitive chose, with arbitrary values.
dnnl::memory filled(const dnnl::memory::desc &chosen, const dnnl::engine &cpu,
                    dnnl::stream &queue) {
    dnnl::memory plain({chosen.get_dims(), chosen.get_data_type(), dnnl::memory::format_tag::abcd},
                       cpu);
    auto *values = static_cast<float *>(plain.get_data_handle());
    for (size_t i = 0; i < plain.get_desc().get_size() / sizeof(float); ++i)
        values[i] = static_cast<float>(i * i % 13) - 4;
    dnnl::memory tensor(chosen, cpu);
    dnnl::reorder(plain, tensor).execute(queue, plain, tensor);
    queue.wait();
    return tensor;
}

dnnl::memory convolve(const dnnl::engine &cpu, dnnl::stream &queue) {
    const auto any = [](const dnnl::memory::dims &dims) {
        return dnnl::memory::desc(dims, dnnl::memory::data_type::f32,
                                  dnnl::memory::format_tag::any);
    };
    const dnnl::memory::desc data = any({batch, channels, side, side});
    const dnnl::convolution_forward::primitive_desc desc(
        cpu, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, data,
        any({channels, channels, 3, 3}), data, {1, 1}, {1, 1}, {1, 1});
    const dnnl::memory src = filled(desc.src_desc(), cpu, queue);
    const dnnl::memory weights = filled(desc.weights_desc(), cpu, queue);
    dnnl::memory dst(desc.dst_desc(), cpu);
    dnnl::convolution_forward(desc).execute(
        queue, {{DNNL_ARG_SRC, src}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, dst}});
    queue.wait();
    return dst;
}

void normalize(const dnnl::memory &features) {
    const bnorm::engine cpu(bnorm::engine::kind::cpu, 0);
    const bnorm::memory view = bnorm::onednn_interop::make_memory(features, cpu);
    const bnorm::batch_normalization_forward batch_norm({cpu, bnorm::prop_kind::forward_inference,
                                                         view.get_desc(), view.get_desc(), 1e-5F,
                                                         bnorm::normalization_flags::none});
    batch_norm.execute(bnorm::stream(cpu), {{BNORM_ARG_SRC, view}, {BNORM_ARG_DST, view}});
}

}  // namespace

int main() try {
    const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
    dnnl::stream queue(cpu);
    dnnl::memory features = convolve(cpu, queue);
    normalize(features);

    // oneDNN reads the result back, so that this checks both libraries' idea of the layout.
    std::vector<float> values(size_t{batch} * channels * side * side);
    dnnl::memory nhwc({features.get_desc().get_dims(), dnnl::memory::data_type::f32,
                       dnnl::memory::format_tag::nhwc},
                      cpu, values.data());
    dnnl::reorder(features, nhwc).execute(queue, features, nhwc);
    queue.wait();
    double sum = 0;
    double squares = 0;
    for (size_t i = channels - 1; i < values.size(); i += channels) {
        sum += values[i];
        squares += values[i] * values[i];
    }
    constexpr int count = batch * side * side;
    std::printf("The last channel has mean %.3f and variance %.3f.\n", sum / count,
                squares / count);
    return std::fabs(sum / count) < 1e-4 && std::fabs(squares / count - 1) < 1e-4 ? 0 : 1;
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}
