#include "fusions.hpp"

#include <cmath>
#include <cstdio>
#include <cstring>
#include <random>
#include <stdexcept>

#include "descriptors.hpp"
#include "fusion_suite.hpp"
#include "stream_loop.hpp"
#include "tensors.hpp"
#include "timing.hpp"

namespace bench {
namespace {

using MakePass = std::optional<Contender> (*)(const Fusion &, const Buffers &);

struct Library {
    std::optional<Contender> (*make_normalization)(const Problem &, const Buffers &);
    MakePass make_adder;
    MakePass make_quantizer;
};

// Padding leaves from three quarters to all of each sample. A scattered mask leaves any half.
std::vector<uint8_t> mask_for(const Fusion &fusion) {
    if (fusion.mask == Fusion::Mask::none) return {};
    const int64_t length = fusion.problem.shape.dims[2];
    std::minstd_rand random(1);
    std::vector<uint8_t> mask;
    for (int64_t sample = 0; sample < fusion.problem.shape.dims[0]; ++sample) {
        const int64_t valid =
            std::uniform_int_distribution<int64_t>(length * 3 / 4, length)(random);
        for (int64_t i = 0; i < length; ++i)
            mask.push_back(fusion.mask == Fusion::Mask::padding ? i < valid : random() % 2 == 0);
    }
    return mask;
}

Contender fused(const Fusion &fusion, const Buffers &buffers) {
    const bnorm::engine cpu(bnorm::engine::kind::cpu, 0);
    const auto [before, timed] = describe_fusion(fusion, cpu);
    if (!timed) throw std::runtime_error(bnorm::get_last_error());
    return contender_for(before, timed, buffers);
}

// No library has a pass that could stand in for a mask.
std::optional<Contender> in_passes(const Library &library, const Fusion &fusion,
                                   const Buffers &buffers) {
    if (fusion.mask != Fusion::Mask::none) return std::nullopt;
    Buffers summed = buffers;
    if (fusion.adds && fusion.problem.layer) summed[BNORM_ARG_SRC] = buffers.at(BNORM_ARG_SRC_1);
    std::vector<std::optional<Contender>> passes;
    if (fusion.adds) passes.push_back(library.make_adder(fusion, buffers));
    passes.push_back(library.make_normalization(fusion.problem, summed));
    if (fusion.quantized_type != 0) passes.push_back(library.make_quantizer(fusion, buffers));
    for (const std::optional<Contender> &pass : passes) {
        if (!pass) return std::nullopt;
    }
    return Contender{"", [passes] {
                         for (const std::optional<Contender> &pass : passes) pass->run();
                     }};
}

void measure(const Fusion &fusion, const Options &options) {
    const Problem &problem = fusion.problem;
    const Tensors tensors(problem, {bnorm::engine::kind::cpu, 0});
    std::vector<uint8_t> mask = mask_for(fusion);
    Buffers buffers = tensors.buffers();
    buffers[BNORM_ARG_RESIDUAL] = buffers[BNORM_ARG_SUM] = buffers[BNORM_ARG_SRC_1];
    buffers[BNORM_ARG_ROW_SCALES] = buffers[BNORM_ARG_MEAN];
    buffers[BNORM_ARG_MASK] = mask.data();
    // Sums are added to again and again, so what is added must be zero.
    const bool adds_rows = fusion.adds && problem.layer;
    if (fusion.adds)
        std::memset(buffers[adds_rows ? BNORM_ARG_SRC : BNORM_ARG_SRC_1], 0, tensors.data_bytes());
    Buffers plain = buffers;
    if (adds_rows) plain[BNORM_ARG_SRC] = buffers[BNORM_ARG_SRC_1];

    std::optional<Contender> rival;
#ifdef WITH_ONEDNN
    if (options.with_onednn)
        rival =
            in_passes({make_dnnl_contender, make_dnnl_adder, make_dnnl_quantizer}, fusion, buffers);
#endif
    const std::optional<Contender> others[] = {
        make_bnorm_contender(problem, plain),
        adds_rows ? std::optional(make_double_stream_loop(buffers, tensors.data_bytes()))
                  : std::nullopt,
        in_passes({make_bnorm_contender, make_bnorm_adder, make_bnorm_quantizer}, fusion, buffers),
        rival};
    std::vector<Contender> contenders{fused(fusion, buffers)};
    for (const std::optional<Contender> &other : others) {
        if (other) contenders.push_back(*other);
    }
    const std::vector<double> seconds = time_in_turns(contenders, options.seconds);

    const char *pass_names[] = {"inference", "training", "backward"};
    std::printf(options.csv ? "%s,%s,%s,%s,%s,%.3f" : "%-16s %-14s %-5s %-5s %-9s %9.2f",
                fusion.name, problem.shape.text().c_str(),
                bnorm_fmt_tag2str(static_cast<bnorm_format_tag_t>(problem.tag)),
                bnorm_dt2str(static_cast<bnorm_data_type_t>(problem.type)),
                pass_names[static_cast<int>(problem.pass)], seconds[0] * 1e6);
    for (size_t i = 0, next = 1; i < std::size(others); ++i) {
        if (!others[i]) {
            std::fputs(options.csv ? "," : "          -", stdout);
            continue;
        }
        const double ratio = seconds[0] / seconds[next++];
        std::printf(options.csv ? ",%.3f" : " %10.2f", i < 2 ? ratio : 1 / ratio);
    }
    std::puts("");
    std::fflush(stdout);
}

}  // namespace

void run_fusions(const Options &options) {
    std::printf(options.csv ? "%s,%s,%s,%s,%s,%s,%s,%s,%s,%s\n"
                            : "%-16s %-14s %-5s %-5s %-9s %9s %10s %10s %10s %10s\n",
                "fusion", "shape", "tag", "type", "pass", "us", "over_plain", "over_loop",
                "vs_passes", "vs_onednn");
    for (const Fusion &fusion : fusions_of(options)) measure(fusion, options);
}

}  // namespace bench
