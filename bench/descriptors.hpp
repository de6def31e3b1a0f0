// A problem in bnorm's terms, on any engine.
#pragma once

#include <bnorm.hpp>
#include <unordered_map>
#include <utility>

#include "problem.hpp"

namespace bench {

// The training pass that must run first, if any, and the pass to time. The second is empty if the
// library does not support the problem.
std::pair<bnorm::primitive_desc, bnorm::primitive_desc> describe_problem(
    const Problem &problem, const bnorm::engine &device, const bnorm::primitive_attr &attr = {});

std::unordered_map<int, bnorm::memory> wrap_buffers(const bnorm::primitive_desc &desc,
                                                    const Buffers &buffers);

// It first runs `before`, unless that is empty.
Contender contender_for(const bnorm::primitive_desc &before, const bnorm::primitive_desc &timed,
                        const Buffers &buffers);

}  // namespace bench
