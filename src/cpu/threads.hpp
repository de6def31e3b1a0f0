// The threads of one execution: OpenMP's, or those of the caller's pool.
#pragma once

#include <algorithm>

#include "common/engine.hpp"
#include "common/math.hpp"

namespace bnorm::impl::cpu {

// Every execution has finished by the time it returns.
struct CpuStream final : Stream {
    using Stream::Stream;

    void wait() override {}

    bnorm_threadpool_t pool{};  // Its functions are null for OpenMP.
};

class Threads {
public:
    // OpenMP's.
    Threads();
    explicit Threads(const Stream &stream);

    int count() const { return count_; }

    // Calls `work(phase, part)` for every part of every phase. Parts run at the same time, in the
    // caller's floating-point mode, and a phase starts when the one before has ended. `work` must
    // not throw.
    template <class Work>
    void run_in_phases(int phases, int parts, const Work &work) const {
        if (parts == 1) {
            for (int phase = 0; phase < phases; ++phase) work(phase, 0);
            return;
        }
        run(phases, parts, &work, [](const void *own, int phase, int part) {
            (*static_cast<const Work *>(own))(phase, part);
        });
    }

    // Calls `work` with each thread's part of [0, tasks), where a task has `task_elements`.
    template <class Work>
    void share_out(dim_t tasks, dim_t task_elements, const Work &work) const {
        constexpr dim_t min_elements_per_thread = 16384;
        const auto parts = static_cast<int>(std::clamp<dim_t>(
            tasks * task_elements / min_elements_per_thread, 1, smaller(count_, tasks)));
        run_in_phases(1, parts,
                      [&](int /*phase*/, int part) { work(even_part(tasks, parts, part)); });
    }

private:
    using Call = void (*)(const void *work, int phase, int part);

    void run(int phases, int parts, const void *work, Call call) const;

    const bnorm_threadpool_t *pool_ = nullptr;
    int count_;
};

}  // namespace bnorm::impl::cpu
