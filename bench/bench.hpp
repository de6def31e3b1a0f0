// What the benchmark does on one kind of engine.
#pragma once

#include <memory>
#include <string>

#include "options.hpp"
#include "report.hpp"

namespace bench {

class Bench {
public:
    virtual ~Bench() = default;

    // The rivals and the hardware, for the report's title.
    virtual std::string describe() const = 0;

    // Makes the tensors for the next rows, which differ only in their pass.
    virtual void set_up(const Problem &problem) = 0;

    // Fills in the bytes, implementations and times.
    virtual void measure(const Problem &problem, Row &row) = 0;
};

std::unique_ptr<Bench> make_cpu_bench(const Options &options);

// Throws if there is no device.
std::unique_ptr<Bench> make_gpu_bench(const Options &options);

}  // namespace bench
