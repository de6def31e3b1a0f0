// The threads of one execution, each with its buffers.
#pragma once

#include "cpu/execution/buffers.hpp"
#include "cpu/platform/threads.hpp"

namespace bnorm::impl::cpu {

// All that can fail does so in the constructor, before anything is written.
class Team {
public:
    Team(const Threads &threads, int most_parts)
        : threads_(threads), memory_(threads.can_meet() ? most_parts : 1) {}

    // As Threads::run_in_rounds(), for `work(round, part, buffers)`. If the work `streams`, others
    // see its stores by the end of each round.
    template <class Work>
    void run(int rounds, int parts, bool streams, const Work &work) const {
        threads_.run_in_rounds(rounds, parts, [&](int round, int part) {
            work(round, part, *new (memory_.of(threads_.can_meet() ? part : 0)) Buffers);
            if (streams) finish_streaming();
        });
    }

private:
    const Threads &threads_;
    ThreadMemory memory_;
};

}  // namespace bnorm::impl::cpu
