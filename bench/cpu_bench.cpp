// bnorm, a streaming loop and oneDNN in one process, on the same buffers and threads.
#include <stdexcept>

#include "bench.hpp"
#include "stream_loop.hpp"
#include "tensors.hpp"
#include "timing.hpp"

namespace bench {
namespace {

#ifdef WITH_ONEDNN
std::string rival_name(const Options &options) {
    return options.with_onednn ? "oneDNN " + dnnl_version_text() : "without oneDNN";
}

std::optional<Contender> make_rival(const Options &options, const Problem &problem,
                                    const Buffers &buffers) {
    return options.with_onednn ? make_dnnl_contender(problem, buffers) : std::nullopt;
}
#else
std::string rival_name(const Options & /*options*/) {
    return "without oneDNN (this build did not find 3.x)";
}

std::optional<Contender> make_rival(const Options & /*options*/, const Problem & /*problem*/,
                                    const Buffers & /*buffers*/) {
    return std::nullopt;
}
#endif

class CpuBench final : public Bench {
public:
    explicit CpuBench(const Options &options) : options_(options) {}

    std::string describe() const override {
        return rival_name(options_) + ", threads: " + std::to_string(thread_count());
    }

    void set_up(const Problem &problem) override { tensors_.emplace(problem, cpu_); }

    void measure(const Problem &problem, Row &row) override {
        const Buffers &buffers = tensors_->buffers();
        const std::optional<Contender> ours = make_bnorm_contender(problem, buffers);
        if (!ours) throw std::runtime_error(bnorm::get_last_error());
        std::vector<Contender> contenders{
            *ours, make_stream_loop(problem.pass, buffers, tensors_->data_bytes())};
        const std::optional<Contender> rival = make_rival(options_, problem, buffers);
        if (rival) contenders.push_back(*rival);

        const std::vector<double> seconds = time_in_turns(contenders, options_.seconds);
        row.bytes = tensors_->traffic(problem.pass);
        row.implementation = ours->implementation;
        row.seconds = seconds[0];
        row.stream_seconds = seconds[1];
        if (rival) {
            row.onednn_implementation = rival->implementation;
            row.onednn_seconds = seconds[2];
        }
    }

private:
    const Options &options_;
    bnorm::engine cpu_{bnorm::engine::kind::cpu, 0};
    std::optional<Tensors> tensors_;
};

}  // namespace

std::unique_ptr<Bench> make_cpu_bench(const Options &options) {
    return std::make_unique<CpuBench>(options);
}

}  // namespace bench
