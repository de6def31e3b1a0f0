// All of the library's use of OpenMP.
#pragma once

#ifdef _OPENMP
#include <omp.h>
#endif

#include <algorithm>

#include "common/math.hpp"

namespace bnorm::impl::cpu {

// Inside the caller's parallel region the cores are taken already.
inline int available_threads() {
#ifdef _OPENMP
    return omp_in_parallel() ? 1 : omp_get_max_threads();
#else
    return 1;
#endif
}

// Calls `work(phase, part)` for every part of every phase. Parts run at the same time, and a
// phase starts when the one before has ended. `work` must not throw.
template <class Work>
void run_in_phases(int phases, int parts, const Work &work) {
#ifdef _OPENMP
    if (parts > 1) {
#pragma omp parallel num_threads(parts)
        for (int phase = 0; phase < phases; ++phase) {
            if (phase > 0) {
#pragma omp barrier
            }
            // The runtime may grant fewer threads than we asked for.
            for (int part = omp_get_thread_num(); part < parts; part += omp_get_num_threads()) {
                work(phase, part);
            }
        }
        return;
    }
#endif
    for (int phase = 0; phase < phases; ++phase) {
        for (int part = 0; part < parts; ++part) work(phase, part);
    }
}

// Calls `work` with each thread's part of [0, tasks), where a task has `task_elements`.
template <class Work>
void share_out(dim_t tasks, dim_t task_elements, const Work &work) {
    constexpr dim_t min_elements_per_thread = 16384;
    const auto parts = static_cast<int>(std::clamp<dim_t>(
        tasks * task_elements / min_elements_per_thread, 1, smaller(available_threads(), tasks)));
    run_in_phases(1, parts, [&](int /*phase*/, int part) { work(even_part(tasks, parts, part)); });
}

}  // namespace bnorm::impl::cpu
