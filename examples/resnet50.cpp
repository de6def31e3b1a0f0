// Runs ResNet-50's batch normalization layers forward and backward, times them, and checks them
// against f64. This is `./dev run`.
#include <algorithm>
#include <bnorm.hpp>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

using namespace bnorm;

namespace {

struct Layer {
    memory::dim channels;
    memory::dim side;
    int copies;  // How many of the network's 53 layers have this shape.
};

constexpr Layer layers[] = {{64, 112, 1},  {64, 56, 6},   {256, 56, 4}, {128, 28, 8}, {512, 28, 5},
                            {256, 14, 12}, {1024, 14, 7}, {512, 7, 6},  {2048, 7, 4}};
constexpr memory::dim batch = 32;
constexpr float epsilon = 1e-5F;
constexpr double error_bound = 5e-6;

using Args = std::unordered_map<int, memory>;

struct Errors {
    double dst = 0;
    double diff_src = 0;
};

float *data_of(const Args &args, int id) {
    return static_cast<float *>(args.at(id).get_data_handle());
}

double median_seconds(const primitive &pass, stream &queue, const Args &args) {
    std::vector<double> times(15);
    for (double &time : times) {
        const auto start = std::chrono::steady_clock::now();
        pass.execute(queue, args);
        queue.wait();
        time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

// The largest errors in nhwc data, in the units of doc/accuracy.md. NaN counts as the largest.
Errors errors_against_f64(const Args &args, size_t pixels, size_t channels) {
    const float *x = data_of(args, BNORM_ARG_SRC);
    const float *g = data_of(args, BNORM_ARG_DIFF_DST);
    const float *dst = data_of(args, BNORM_ARG_DST);
    const float *diff_src = data_of(args, BNORM_ARG_DIFF_SRC);
    const float *saved_mean = data_of(args, BNORM_ARG_MEAN);
    const float *saved_variance = data_of(args, BNORM_ARG_VARIANCE);

    const auto for_each_element = [&](const auto &visit) {
        for (size_t pixel = 0; pixel < pixels; ++pixel) {
            for (size_t c = 0; c < channels; ++c) visit(pixel * channels + c, c);
        }
    };
    const auto average = [&](const auto &term) {
        std::vector<double> sums(channels);
        for_each_element([&](size_t i, size_t c) { sums[c] += term(i, c); });
        for (double &sum : sums) sum /= static_cast<double>(pixels);
        return sums;
    };
    const auto inverse_sd = [](double variance) { return 1 / std::sqrt(variance + epsilon); };
    // The backward pass is judged from the statistics that it was given.
    const auto saved_deviation = [&](size_t i, size_t c) {
        return static_cast<double>(x[i]) - saved_mean[c];
    };

    const auto mean = average([&](size_t i, size_t /*c*/) { return x[i]; });
    const auto variance =
        average([&](size_t i, size_t c) { return (x[i] - mean[c]) * (x[i] - mean[c]); });
    const auto mean_g = average([&](size_t i, size_t /*c*/) { return g[i]; });
    const auto covariance =
        average([&](size_t i, size_t c) { return g[i] * saved_deviation(i, c); });

    Errors worst;
    const auto record = [](double &largest, double actual, double exact) {
        const double error = std::fabs(actual - exact) / (1 + std::fabs(exact));
        if (error > largest || std::isnan(error)) largest = error;
    };
    for_each_element([&](size_t i, size_t c) {
        const double r = inverse_sd(saved_variance[c]);
        record(worst.dst, dst[i], (x[i] - mean[c]) * inverse_sd(variance[c]));
        record(worst.diff_src, diff_src[i] / r,
               g[i] - mean_g[c] - saved_deviation(i, c) * r * r * covariance[c]);
    });
    return worst;
}

// Prints the layer's line, and adds its time. Returns whether it is within the bound.
bool run_layer(const Layer &layer, stream &queue, double &network_seconds) {
    const engine cpu = queue.get_engine();
    const memory::desc data({batch, layer.channels, layer.side, layer.side}, memory::data_type::f32,
                            memory::format_tag::nhwc);
    const auto flags = normalization_flags::use_scale | normalization_flags::use_shift;
    const batch_normalization_forward::primitive_desc forward(cpu, prop_kind::forward_training,
                                                              data, data, epsilon, flags);
    const batch_normalization_backward::primitive_desc backward(
        cpu, prop_kind::backward, data, data, data, epsilon, flags, forward);

    Args args;
    for (const int id : {BNORM_ARG_SRC, BNORM_ARG_DST, BNORM_ARG_DIFF_DST, BNORM_ARG_DIFF_SRC}) {
        args[id] = memory(data, cpu);
    }
    for (const int id : {BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_SCALE, BNORM_ARG_SHIFT,
                         BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT}) {
        args[id] = memory(forward.mean_desc(), cpu);
    }
    const size_t elements = data.get_size() / sizeof(float);
    std::minstd_rand random(1);
    std::generate_n(data_of(args, BNORM_ARG_SRC), elements,
                    [&] { return std::uniform_real_distribution<float>(98, 102)(random); });
    std::generate_n(data_of(args, BNORM_ARG_DIFF_DST), elements,
                    [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
    std::fill_n(data_of(args, BNORM_ARG_SCALE), layer.channels, 1.0F);
    std::fill_n(data_of(args, BNORM_ARG_SHIFT), layer.channels, 0.0F);

    const double forward_seconds =
        median_seconds(batch_normalization_forward(forward), queue, args);
    const double backward_seconds =
        median_seconds(batch_normalization_backward(backward), queue, args);
    const Errors errors = errors_against_f64(args, elements / layer.channels, layer.channels);
    network_seconds += layer.copies * (forward_seconds + backward_seconds);

    const std::string side = std::to_string(layer.side);
    const std::string shape =
        std::to_string(batch) + "x" + std::to_string(layer.channels) + "x" + side + "x" + side;
    const double gigabytes = static_cast<double>(data.get_size()) / 1e9;
    std::printf("%-14s %6d  %-14s %8.3f %6.1f %8.1e   %8.3f %6.1f %8.1e\n", shape.c_str(),
                layer.copies, forward.impl_info_str(), forward_seconds * 1e3,
                2 * gigabytes / forward_seconds, errors.dst, backward_seconds * 1e3,
                3 * gigabytes / backward_seconds, errors.diff_src);
    std::fflush(stdout);
    return errors.dst <= error_bound && errors.diff_src <= error_bound;
}

}  // namespace

int main() {
    try {
        stream queue(engine(engine::kind::cpu, 0));
        std::printf(
            "ResNet-50's batch normalization layers in training: f32, nhwc, data around 100.\n"
            "GB/s counts each input and the output once. Errors are against f64.\n\n");
        std::printf("%39s%-27s%s\n", "", "------- forward -------", "------- backward ------");
        std::printf("%-14s %6s  %-14s %8s %6s %8s   %8s %6s %8s\n", "shape", "layers",
                    "implementation", "ms", "GB/s", "error", "ms", "GB/s", "error");
        double seconds = 0;
        bool accurate = true;
        for (const Layer &layer : layers) accurate = run_layer(layer, queue, seconds) && accurate;
        std::printf("\nAll 53 layers, forward and backward: %.1f ms. %s the bound of %.0e.\n",
                    seconds * 1e3, accurate ? "Every error is within" : "AN ERROR EXCEEDS",
                    error_bound);
        return accurate ? 0 : 1;
    } catch (const std::exception &failure) {
        std::fprintf(stderr, "%s\n", failure.what());
        return 1;
    }
}
