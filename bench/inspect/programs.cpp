// Creates the GPU primitives of the benchmark's rows, for pretend_driver.cpp to print their
// programs. It takes the benchmark's arguments.
#include <cstdio>
#include <exception>

#include "descriptors.hpp"
#include "fusion_suite.hpp"
#include "groups.hpp"

int main(int argc, char **argv) {
    try {
        const bench::Options options = bench::parse_options(argc, argv);
        const bnorm::engine gpu(bnorm::engine::kind::gpu, 0);
        if (options.fusions) {
            for (const bench::Fusion &fusion : bench::fusions_of(options)) {
                std::printf("//@ %s %s\n", fusion.problem.shape.text().c_str(), fusion.name);
                const bnorm::primitive created(bench::describe_fusion(fusion, gpu).second);
            }
            return 0;
        }
        for (bench::Group &group : bench::groups_of(options)) {
            for (const auto &pass : options.passes) {
                const bench::Row &row = group.row;
                std::printf("//@ %s %s %s %s\n", row.shape.c_str(), row.layout.c_str(),
                            row.type.c_str(), std::string(pass.name).c_str());
                group.problem.pass = pass.value;
                const bnorm::primitive created(bench::describe_problem(group.problem, gpu).second);
            }
        }
        return 0;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "bnorm_gpu_programs: %s\n", error.what());
        return 2;
    }
}
