// The threads of one execution: the caller's own, those of its pool, or else OpenMP's or ours.
#pragma once

#include "common/base/math.hpp"
#include "common/runtime/engine.hpp"

namespace bnorm::impl::cpu {

// Every execution has finished by the time it returns.
struct CpuStream final : Stream {
    using Stream::Stream;

    void wait() override {
        if (drain) drain(pool.context);
    }

    bool stays_on_caller = false;
    bnorm_threadpool_t pool{};  // Its functions are null unless the caller gave a pool.
    void (*drain)(void *context) = nullptr;  // Waits for the work that others have queued on it.
};

class Threads {
public:
    // As up_to(), for a stream without a pool.
    static int usually_up_to(dim_t useful) {
        return static_cast<int>(smaller(usual_count(), useful));
    }

    explicit Threads(const Stream &stream) : stream_(&static_cast<const CpuStream &>(stream)) {}
    // Each of the caller's threads makes one of these, which does only that thread's part.
    explicit Threads(Part part) : own_(part) {}

    // How many there are, up to those that the work could use. Small work does not ask the runtime.
    int up_to(dim_t useful) const {
        return useful <= 1 ? 1 : static_cast<int>(smaller(count(), useful));
    }
    // Whether the parts may wait for each other, and share memory.
    bool can_meet() const { return stream_ != nullptr; }
    // Whether this thread does the work that is not shared out.
    bool leads() const { return own_.index == 0; }

    // Calls `work(round, part)` for every part of every round. Parts run at the same time, in the
    // caller's floating-point mode, and a round starts when the one before has ended. `work` must
    // not throw.
    template <class Work>
    void run_in_rounds(int rounds, int parts, const Work &work) const {
        if (parts == 1 || !can_meet()) {
            for (int round = 0; round < rounds && own_.index < parts; ++round)
                work(round, own_.index);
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
        const int parts = up_to(smaller(tasks * task_elements / min_elements_per_thread, tasks));
        run_in_rounds(1, parts,
                      [&](int /*round*/, int part) { work(even_part(tasks, parts, part)); });
    }

private:
    using Call = void (*)(const void *work, int round, int part);

    static int usual_count();
    int count() const;
    void run(int rounds, int parts, const void *work, Call call) const;

    const CpuStream *stream_ = nullptr;
    Part own_{0, 1};
};

// Makes the calling thread's streamed stores visible to others.
inline void finish_streaming() {
#if defined(__SSE2__)
    __builtin_ia32_sfence();
#endif
}

}  // namespace bnorm::impl::cpu
