// The threads of one execution: those of the caller's pool, or else OpenMP's or our own.
#pragma once

#include <algorithm>

#include "common/base/math.hpp"
#include "common/runtime/engine.hpp"

namespace bnorm::impl::cpu {

// Every execution has finished by the time it returns.
struct CpuStream final : Stream {
    using Stream::Stream;

    void wait() override {
        if (drain) drain(pool.context);
    }

    bnorm_threadpool_t pool{};  // Its functions are null unless the caller gave a pool.
    void (*drain)(void *context) = nullptr;  // Waits for the work that others have queued on it.
};

class Threads {
public:
    // For a stream without a pool.
    static int usual_count();

    explicit Threads(const Stream &stream);

    int count() const { return count_; }

    // Calls `work(round, part)` for every part of every round. Parts run at the same time, in the
    // caller's floating-point mode, and a round starts when the one before has ended. `work` must
    // not throw.
    template <class Work>
    void run_in_rounds(int rounds, int parts, const Work &work) const {
        if (parts == 1) {
            for (int round = 0; round < rounds; ++round) work(round, 0);
            return;
        }
        run(rounds, parts, &work, [](const void *own, int round, int part) {
            (*static_cast<const Work *>(own))(round, part);
        });
    }

    // Calls `work` with each thread's part of [0, tasks), where a task has `task_elements`.
    template <class Work>
    void share_out(dim_t tasks, dim_t task_elements, const Work &work) const {
        constexpr dim_t min_elements_per_thread = 16384;
        const auto parts = static_cast<int>(std::clamp<dim_t>(
            tasks * task_elements / min_elements_per_thread, 1, smaller(count_, tasks)));
        run_in_rounds(1, parts,
                      [&](int /*round*/, int part) { work(even_part(tasks, parts, part)); });
    }

private:
    using Call = void (*)(const void *work, int round, int part);

    void run(int rounds, int parts, const void *work, Call call) const;

    const bnorm_threadpool_t *pool_ = nullptr;
    int count_;
};

// Makes the calling thread's streamed stores visible to others.
inline void finish_streaming() {
#if defined(__SSE2__)
    __builtin_ia32_sfence();
#endif
}

}  // namespace bnorm::impl::cpu
