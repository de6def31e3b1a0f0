#include "dnnl_pool.hpp"

#include <thread>
#include <vector>

namespace {
thread_local bool is_in_pool = false;
}

bool Pool::get_in_parallel() const { return is_in_pool; }

void Pool::parallel_for(int n, const std::function<void(int, int)> &fn) {
    was_used_ = true;
    std::vector<std::thread> threads;
    threads.reserve(n);
    for (int i = 0; i < n; ++i) {
        threads.emplace_back([&fn, i, n] {
            is_in_pool = true;
            fn(i, n);
        });
    }
    for (std::thread &thread : threads) thread.join();
}
