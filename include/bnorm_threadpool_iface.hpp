/// @file
/// The base class of a caller's pool of threads.

#ifndef BNORM_THREADPOOL_IFACE_HPP
#define BNORM_THREADPOOL_IFACE_HPP

#include <cstdint>
#include <functional>

namespace bnorm {  // NOLINT(modernize-concat-nested-namespaces): the headers are C++11.
/// Running on the caller's pool of threads.
namespace threadpool_interop {

/// A pool of the caller's threads, for make_stream(). The order of these methods is part of the
/// ABI.
struct threadpool_iface {
    /// The most tasks that an execution should be cut into.
    virtual int get_num_threads() const = 0;

    /// Whether the calling thread is one of the pool's. If so, an execution stays on it.
    virtual bool get_in_parallel() const = 0;

    /// Calls `fn(i, n)` for each `i` below `n`, on any threads and in any order.
    virtual void parallel_for(int n, const std::function<void(int, int)> &fn) = 0;

    /// #ASYNCHRONOUS or 0.
    virtual uint64_t get_flags() const = 0;

    /// bnorm waits for its own tasks, and never calls this.
    virtual void wait() {}

    /// parallel_for() may return before the tasks have run.
    static constexpr uint64_t ASYNCHRONOUS = 1;

    /// The pool stays the caller's, and bnorm never destroys it.
    virtual ~threadpool_iface() = default;
};

}  // namespace threadpool_interop
}  // namespace bnorm

#endif
