#pragma once

#include <dnnl_version.h>

#include <oneapi/dnnl/dnnl_threadpool_iface.hpp>

// Starts a thread for each task.
class Pool : public dnnl::threadpool_interop::threadpool_iface {
public:
    int get_num_threads() const override { return 3; }
    bool get_in_parallel() const override;
    void parallel_for(int n, const std::function<void(int, int)> &fn) override;
    uint64_t get_flags() const override { return 0; }
#if DNNL_VERSION_MAJOR > 3 || (DNNL_VERSION_MAJOR == 3 && DNNL_VERSION_MINOR >= 11)
    void wait() override {}
#endif

    bool was_used() const { return was_used_; }

private:
    bool was_used_ = false;
};
