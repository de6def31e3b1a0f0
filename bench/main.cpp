// Turns the command line into rows, and has each one measured and printed.
#include <cstdio>
#include <exception>
#include <stdexcept>

#include "bench.hpp"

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
            if (options.layer && shape.dims.size() == 2 && &layout != &options.layouts.front())
                continue;
            for (const Named<int> &type : options.types) {
                Group &group = groups.emplace_back();
                group.problem = {shape,         tag,           tag,
                                 type.value,    type.value,    Pass::training,
                                 options.flags, options.layer, false};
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

std::unique_ptr<Bench> make_bench(const Options &options) {
    if (!options.on_gpu) return make_cpu_bench(options);
#ifdef WITH_OPENCL
    return make_gpu_bench(options);
#else
    throw std::invalid_argument("--engine=gpu needs a build with libOpenCL and its headers");
#endif
}

void run(const Options &options) {
    std::vector<Group> groups = groups_of(options);
    const std::unique_ptr<Bench> bench = make_bench(options);
    Report report(options.csv, groups.size() * options.passes.size(),
                  "bnorm " + bnorm_version_text() + ", " + bench->describe());
    for (Group &group : groups) {
        bench->set_up(group.problem);
        for (const Named<Pass> &pass : options.passes) {
            Row row = group.row;
            row.pass = pass.name;
            group.problem.pass = pass.value;
            bench->measure(group.problem, row);
            report.add(row);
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
