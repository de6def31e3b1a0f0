// bnorm, a streaming loop and oneDNN in one process, on the same buffers and threads.
#include <stdexcept>

#include "bench.hpp"
#include "onednn_rival.hpp"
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
    if (!options.with_onednn) return std::nullopt;
    return options.creation ? make_dnnl_creator(problem) : make_onednn_rival(problem, buffers);
}

std::optional<Contender> make_unfused(const Problem &problem, const Buffers &buffers) {
    return with_onednn_activation(make_bnorm_contender, problem, buffers);
}
#else
std::string rival_name(const Options & /*options*/) {
    return "without oneDNN (this build did not find 3.x)";
}

std::optional<Contender> make_rival(const Options & /*options*/, const Problem & /*problem*/,
                                    const Buffers & /*buffers*/) {
    return std::nullopt;
}

std::optional<Contender> make_unfused(const Problem & /*problem*/, const Buffers & /*buffers*/) {
    return std::nullopt;
}
#endif

class CpuBench final : public Bench {
public:
    explicit CpuBench(const Options &options) : options_(options) {}

    std::string describe() const override {
        return rival_name(options_) + ", threads: " + std::to_string(thread_count());
    }

    void set_up(const Problem &problem) override {
        tensors_.emplace(problem, cpu_);
        varied_tensors_.reset();
        const Problem other = varied(problem);
        if (other.type != problem.type || other.result_type != problem.result_type ||
            other.diff_dst_tag != problem.diff_dst_tag) {
            varied_tensors_.emplace(other, cpu_);
        }
    }

    void measure(const Problem &problem, Row &row) override {
        const Buffers &buffers = tensors_->buffers();
        std::vector<Contender> contenders{
            ours(problem, buffers),
            make_stream_loop(problem.pass, buffers, tensors_->data_bytes())};
        const std::optional<Contender> rival = make_rival(options_, problem, buffers);
        if (rival) contenders.push_back(*rival);
        std::optional<Contender> other;
        if (varied(problem).unfused) {
            other = make_unfused(problem, buffers);
        } else if (options_.variation) {
            other = ours(varied(problem), varied_tensors_ ? varied_tensors_->buffers() : buffers);
        }
        if (other) contenders.push_back(*other);

        const std::vector<double> seconds = time_in_turns(contenders, options_.seconds);
        row.bytes = tensors_->traffic(problem.pass);
        row.tensor_bytes = static_cast<double>(tensors_->data_bytes());
        row.scratch_bytes = contenders[0].scratch_bytes;
        row.implementation = contenders[0].implementation;
        row.seconds = seconds[0];
        row.stream_seconds = seconds[1];
        if (rival) {
            row.onednn_implementation = rival->implementation;
            row.onednn_seconds = seconds[2];
        }
        if (other) row.varied_seconds = seconds.back();
    }

private:
    Problem varied(Problem problem) const {
        if (options_.variation) options_.variation(problem);
        return problem;
    }

    Contender ours(const Problem &problem, const Buffers &buffers) const {
        const std::optional<Contender> contender = options_.creation
                                                       ? make_bnorm_creator(problem)
                                                       : make_bnorm_contender(problem, buffers);
        if (!contender) throw std::runtime_error(bnorm::get_last_error());
        return *contender;
    }

    const Options &options_;
    bnorm::engine cpu_{bnorm::engine::kind::cpu, 0};
    std::optional<Tensors> tensors_;
    std::optional<Tensors> varied_tensors_;
};

}  // namespace

std::unique_ptr<Bench> make_cpu_bench(const Options &options) {
    return std::make_unique<CpuBench>(options);
}

}  // namespace bench
