// Times bnorm, a streaming loop and oneDNN in one process, on the same buffers and threads.
#include <cstdio>
#include <exception>
#include <stdexcept>

#include "options.hpp"
#include "report.hpp"
#include "stream_loop.hpp"
#include "tensors.hpp"
#include "timing.hpp"

namespace bench {
namespace {

// Rows that share their tensors, and differ only in the pass.
struct Group {
    Problem problem;
    Row row;
};

std::vector<Group> groups_of(const Options &options) {
    std::vector<Group> groups;
    for (const Shape &shape : options.shapes) {
        for (const Layout &layout : options.layouts) {
            const int tag = layout.tags[shape.dims.size() - 2];
            if (tag == 0 || shape.dims[1] < layout.block) continue;
            for (const Named<int> &type : options.types) {
                Group &group = groups.emplace_back();
                group.problem = {shape, tag, type.value, Pass::training, options.flags};
                group.row.shape = shape.text();
                group.row.layout = layout.name;
                group.row.type = type.name;
                group.row.elements = static_cast<double>(shape.elements());
            }
        }
    }
    if (groups.empty()) throw std::invalid_argument("none of the layouts fits any of the shapes");
    return groups;
}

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

Row measure(const Options &options, const Problem &problem, const Tensors &tensors, Row row) {
    const std::optional<Contender> ours = make_bnorm_contender(problem, tensors.buffers());
    if (!ours) throw std::runtime_error(bnorm::get_last_error());
    std::vector<Contender> contenders{
        *ours, make_stream_loop(problem.pass, tensors.buffers(), tensors.data_bytes())};
    const std::optional<Contender> rival = make_rival(options, problem, tensors.buffers());
    if (rival) contenders.push_back(*rival);

    const std::vector<double> seconds = time_in_turns(contenders, options.seconds);
    row.bytes =
        static_cast<double>(tensors.data_bytes()) * (problem.pass == Pass::backward ? 3 : 2);
    row.implementation = ours->implementation;
    row.seconds = seconds[0];
    row.stream_seconds = seconds[1];
    if (rival) {
        row.onednn_implementation = rival->implementation;
        row.onednn_seconds = seconds[2];
    }
    return row;
}

void run(const Options &options) {
    std::vector<Group> groups = groups_of(options);
    Report report(options.csv, groups.size() * options.passes.size(),
                  "bnorm " + bnorm_version_text() + ", " + rival_name(options) +
                      ", threads: " + std::to_string(thread_count()));
    for (Group &group : groups) {
        const Tensors tensors(group.problem);
        for (const Named<Pass> &pass : options.passes) {
            group.problem.pass = pass.value;
            group.row.pass = pass.name;
            report.add(measure(options, group.problem, tensors, group.row));
        }
    }
    report.finish();
}

}  // namespace
}  // namespace bench

int main(int argc, char **argv) {
    try {
        const bench::Options options = bench::parse_options(argc, argv);
        if (options.help) {
            std::fputs(bench::usage().c_str(), stdout);
        } else {
            bench::run(options);
        }
        return 0;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "bnorm_bench: %s\n", error.what());
        return 2;
    }
}
