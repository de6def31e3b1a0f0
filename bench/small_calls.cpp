#include "small_calls.hpp"

#include <bnorm.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <thread>

#include "stream_loop.hpp"
#include "timing.hpp"

namespace bench {

constexpr float rms_epsilon = 1e-5F;

ON_WIDEST_VECTORS void rms_by_hand(const float *x, const float *scale, float *y, int64_t length) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < length; ++i) sum += x[i] * x[i];
    const float r = 1 / std::sqrt(sum / static_cast<float>(length) + rms_epsilon);
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) y[i] = x[i] * r * scale[i];
}

namespace {

using namespace bnorm;

// Each way to normalize the first of two rows, or both.
class Rows {
public:
    explicit Rows(int64_t length)
        : length_(length), src_(waves(2)), dst_(waves(2)), scale_(waves(1)) {}

    Contender by_hand() const {
        return {"a loop by hand", [x = data(src_), scale = data(scale_), y = data(dst_),
                                   length = length_] { rms_by_hand(x, scale, y, length); }};
    }

    Contender on_memories(const char *name, int64_t rows_at_creation) const {
        const memory src(desc_of(1), cpu_, data(src_));
        const memory dst(desc_of(1), cpu_, data(dst_));
        const std::array<bnorm_exec_arg_t, 3> args{{{BNORM_ARG_SRC, src.get()},
                                                    {BNORM_ARG_SCALE, scale_.get()},
                                                    {BNORM_ARG_DST, dst.get()}}};
        const primitive norm = norm_of(rows_at_creation);
        return {name, [c_norm = norm.get(), c_queue = queue_.get(), args, norm, src, dst] {
                    bnorm_primitive_execute(c_norm, c_queue, 3, args.data());
                }};
    }

    // One run makes a call for each of the `counts` of rows.
    template <int64_t... counts>
    Contender direct(const char *name) const {
        const std::array<bnorm_direct_arg_t, 3> args{{{BNORM_ARG_SRC, data(src_)},
                                                      {BNORM_ARG_SCALE, data(scale_)},
                                                      {BNORM_ARG_DST, data(dst_)}}};
        const primitive norm = norm_of(BNORM_RUNTIME_DIM_VAL);
        return {name, [c_norm = norm.get(), args, norm] {
                    (bnorm_primitive_execute_direct(c_norm, 3, args.data(), counts, 0, 1), ...);
                }};
    }

    // The timed calls ignore their status, so this is how a failure would show.
    void check(const Contender &contender) const {
        std::vector<float> expected(length_);
        rms_by_hand(data(src_), data(scale_), expected.data(), length_);
        std::fill_n(data(dst_), length_, NAN);
        contender.run();
        for (int64_t i = 0; i < length_; ++i) {
            if (!(std::fabs(data(dst_)[i] - expected[i]) < 1e-5F))
                throw std::runtime_error(contender.implementation + " gives a wrong result");
        }
    }

private:
    static float *data(const memory &tensor) {
        return static_cast<float *>(tensor.get_data_handle());
    }
    memory::desc desc_of(int64_t rows) const {
        return {{rows, length_}, memory::data_type::f32, memory::format_tag::ab};
    }
    memory waves(int64_t rows) const {
        memory tensor(desc_of(rows), cpu_);
        for (int64_t i = 0; i < rows * length_; ++i)
            data(tensor)[i] = std::sin(static_cast<float>(i));
        return tensor;
    }
    primitive norm_of(int64_t rows) const {
        return layer_normalization_forward::primitive_desc(
            cpu_, prop_kind::forward_inference, desc_of(rows), desc_of(rows), rms_epsilon,
            normalization_flags::rms_norm | normalization_flags::use_scale);
    }

    engine cpu_{engine::kind::cpu, 0};
    stream queue_{cpu_};
    int64_t length_;
    memory src_;
    memory dst_;
    memory scale_;
};

// The processor time that the process takes while it sleeps, after an execution on all threads.
double seconds_spent_waiting() {
    const engine cpu(engine::kind::cpu, 0);
    const memory::desc data({1024, 1024}, memory::data_type::f32, memory::format_tag::ab);
    std::vector<float> values(data.get_size() / sizeof(float));
    const memory tensor(data, cpu, values.data());
    layer_normalization_forward(
        {cpu, prop_kind::forward_inference, data, data, rms_epsilon, normalization_flags::none})
        .execute(stream(cpu), {{BNORM_ARG_SRC, tensor}, {BNORM_ARG_DST, tensor}});
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    return static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
}

}  // namespace

void run_small_calls(const Options &options) {
    std::printf(options.csv ? "%s,%s,%s,%s,%s,%s\n" : "%-7s %-28s %8s %9s %8s %9s\n", "row", "call",
                "warm_us", "over_loop", "cold_us", "over_loop");
    for (const int64_t length : {576, 4096}) {
        const Rows rows(length);
        const std::vector<Contender> calls{
            rows.by_hand(), rows.on_memories("execute", 1),
            rows.on_memories("execute, runtime rows", BNORM_RUNTIME_DIM_VAL),
            rows.direct<1>("direct, runtime rows")};
        for (const Contender &call : calls) rows.check(call);
        const std::vector<double> warm = time_in_turns(calls, options.seconds);
        const std::vector<double> cold = time_cold(calls, 5 * options.seconds);
        for (size_t i = 0; i < calls.size(); ++i) {
            std::printf(options.csv ? "%lld,\"%s\",%.4f,%.3f,%.3f,%.3f\n"
                                    : "%-7lld %-28s %8.3f %9.2f %8.2f %9.2f\n",
                        static_cast<long long>(length), calls[i].implementation.c_str(),
                        warm[i] * 1e6, warm[i] / warm[0], cold[i] * 1e6, cold[i] / cold[0]);
        }
        const std::vector<double> counts = time_in_turns(
            {rows.direct<1, 2, 1, 2>(""), rows.direct<1, 1, 1, 1>(""), rows.direct<2, 2, 2, 2>("")},
            options.seconds);
        std::fprintf(options.csv ? stderr : stdout,
                     "        Changing the number of rows adds %.3f us to a call.\n",
                     (counts[0] - (counts[1] + counts[2]) / 2) / 4 * 1e6);
    }
    std::fprintf(options.csv ? stderr : stdout,
                 "After an execution, the %d other threads spin for %.1f ms in all.\n",
                 thread_count() - 1, seconds_spent_waiting() * 1e3);
}

}  // namespace bench
