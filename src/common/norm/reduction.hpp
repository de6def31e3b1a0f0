// A direction in which an engine sums the data of a problem.
//
// Statistics are sums along the positions of each channel. If scale and shift follow the positions,
// their gradients are sums across the channels. The same loops serve both, so within a reduction,
// whatever has a sum of its own is called a channel.
#pragma once

#include "common/norm/problem.hpp"

namespace bnorm::impl {

struct Reduction {
    static Reduction along_positions(const Problem &problem) {
        const IndexSpace &space = problem.space;
        return {problem,
                false,
                space.kept,
                space.channels,
                space.positions,
                problem.channel_placement(),
                problem.position_placement(),
                problem.layouts()};
    }

    static Reduction across_channels(const Problem &problem) {
        const IndexSpace &space = problem.space;
        return {problem,
                true,
                space.reduced,
                space.positions,
                space.channels,
                problem.position_placement(),
                problem.channel_placement(),
                {problem.data.src.layout, problem.data.diff_dst.layout, nullptr, nullptr, nullptr}};
    }

    // What this reduction does of the problem's `work`.
    Work part_of(Work work) const {
        return is_across ? Work{work.sums_parameters, false, false} : work;
    }
    bool may_sum() const { return part_of(problem.most_work()).reduces; }

    bool sums_each_sample() const { return !is_across && problem.sums_each_sample(); }
    dim_t samples() const { return is_across ? 1 : problem.samples(); }

    const Problem &problem;
    bool is_across;
    AxisSet kept;
    const Numbering &channels;
    const Numbering &positions;
    const MemoryDesc *channel_placement;
    const MemoryDesc *position_placement;
    DataLayouts layouts;
};

}  // namespace bnorm::impl
