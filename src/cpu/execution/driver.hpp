// What the drivers of normalizations share: the two ways to call them, and the slices of a batch.
#pragma once

#include "common/norm/problem.hpp"
#include "cpu/platform/threads.hpp"

namespace bnorm::impl::cpu {

class Driver : public Implementation {
public:
    void execute(Stream &stream, const Arguments &args) const final;
    const char *why_not_directly(bool in_parts) const final;
    void execute_directly(Part part, const Arguments &args) const final;

protected:
    explicit Driver(const Problem &problem) : request_(problem) {}

    // If the threads cannot meet, only the one that leads may do work that is not shared out.
    virtual void run(const Threads &threads, const Arguments &slice) const = 0;

private:
    const Problem &request_;
};

}  // namespace bnorm::impl::cpu
