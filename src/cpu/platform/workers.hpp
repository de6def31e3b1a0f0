// The library's own threads, for where OpenMP's cannot be had.
#pragma once

namespace bnorm::impl::cpu {

// How many threads the calling thread's executions should use. It starts as OMP_NUM_THREADS, or
// else as the number of cores that the process may use.
int max_concurrency();
// The same, as it was up to a millisecond ago.
int recent_max_concurrency();
void set_max_concurrency(int threads);

// Calls `task(data, i)` for each `i` below `count`, and returns when all have finished. The calling
// thread takes part. It does more of the work, or all, if threads are busy or cannot be started.
void run_on_workers(int count, void (*task)(void *data, int i), void *data);

}  // namespace bnorm::impl::cpu
