// Turns the command line into rows, and has each one measured and printed.
#include <cstdio>
#include <exception>
#include <iostream>
#include <stdexcept>

#include "bench.hpp"
#include "cliffs.hpp"
#include "fusions.hpp"
#include "groups.hpp"
#include "reorders.hpp"
#include "small_calls.hpp"

namespace bench {
namespace {

std::unique_ptr<Bench> make_bench(const Options &options) {
    if (!options.on_gpu) return make_cpu_bench(options);
#ifdef WITH_OPENCL
    return make_gpu_bench(options);
#else
    throw std::invalid_argument("--engine=gpu needs a build with libOpenCL and its headers");
#endif
}

void run(const Options &options) {
    if (options.small_calls) return run_small_calls(options);
    if (options.cliffs) return run_cliffs(options);
    if (options.fusions) return run_fusions(options);
    if (options.reorders) return run_reorders(options);
    std::vector<Group> groups = groups_of(options);
    const std::unique_ptr<Bench> bench = make_bench(options);
    Report report(options.csv, groups.size() * options.passes.size(),
                  "bnorm " + bnorm_version_text() + ", " + bench->describe(), options.on_gpu);
    for (Group &group : groups) {
        bench->set_up(group.problem);
        for (const Named<Pass> &pass : options.passes) {
            Row row = group.row;
            row.pass = pass.name;
            group.problem.pass = pass.value;
            bench->measure(group.problem, row);
            report.add(row);
            if (std::string line; options.lockstep) std::getline(std::cin, line);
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
