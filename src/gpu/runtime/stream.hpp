// A command queue, and the commands that one execution puts on it.
#pragma once

#include <mutex>

#include "gpu/runtime/buffer.hpp"
#include "gpu/runtime/engine.hpp"

namespace bnorm::impl::gpu {

// What one execution waits for, and where to put the event of its end.
struct Events {
    const cl_event *dependencies = nullptr;
    cl_uint count = 0;
    OwnedEvent *done = nullptr;
};

class GpuStream final : public Stream {
public:
    // Retains the queue.
    GpuStream(Engine &owner, cl_command_queue queue);
    // The queue of `base`, for one execution.
    GpuStream(const GpuStream &base, const Events &events)
        : Stream(*base.engine),
          queue_(base.queue_),
          is_in_order_(base.is_in_order_),
          events_(events) {}

    cl_command_queue queue() const { return queue_; }
    bool is_in_order() const { return is_in_order_; }
    const Events &events() const { return events_; }
    void wait() override { check(cl().Finish(queue()), "clFinish"); }

private:
    cl_command_queue queue_;
    OwnedQueue reference_;
    bool is_in_order_;
    Events events_;
};

// The commands of one execution, which run in order on any queue. On a queue that is in order, only
// the first can have a wait list, and only the last an event.
class Submission {
public:
    // `scratchpad` may be null. `commands` is how many will be enqueued.
    Submission(Stream &stream, const Argument *scratchpad, int commands);
    Submission(const Submission &) = delete;
    Submission &operator=(const Submission &) = delete;
    ~Submission();

    // `function` is a clEnqueue* one, and `args` lie between its queue and its events.
    template <class Function, class... Args>
    void enqueue(Function function, const char *name, Args... args) {
        const bool gives_event = commands_left_ > 1 ? !stream_.is_in_order() : ends_with_event();
        cl_event event = nullptr;
        check(function(stream_.queue(), args..., wait_count_, wait_count_ > 0 ? waits_ : nullptr,
                       gives_event ? &event : nullptr),
              name);
        --commands_left_;
        follow(event);
    }

    template <class... Args>
    void launch(Kernel &kernel, dim_t groups, dim_t group, const Args &...args) {
        const std::lock_guard lock(kernel.mutex);
        cl_uint index = 0;
        (set_argument(kernel, index++, args), ...);
        const auto global = static_cast<size_t>(groups * group);
        const auto local = static_cast<size_t>(group);
        enqueue(cl().EnqueueNDRangeKernel, "clEnqueueNDRangeKernel", kernel.handle.get(), 1U,
                nullptr, &global, &local);
    }

    // Starts the commands, without waiting for them.
    void submit();

private:
    template <class Value>
    static void set_argument(Kernel &kernel, cl_uint index, const Value &value) {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): the value may be a handle.
        check(cl().SetKernelArg(kernel.handle.get(), index, sizeof(Value), &value),
              "clSetKernelArg");
    }

    bool ends_with_event() const { return turn_ != nullptr || stream_.events().done != nullptr; }
    void wait_for_turn();
    // Takes over the event of the latest command, which may be null.
    void follow(cl_event event);

    GpuStream &stream_;
    int commands_left_;
    bool has_started_ = false;
    Buffer::Turn *turn_ = nullptr;
    std::unique_lock<std::mutex> turn_lock_;
    OwnedEvent dependencies_;
    OwnedEvent last_;
    cl_event own_waits_[2] = {};
    const cl_event *waits_;
    cl_uint wait_count_;
};

}  // namespace bnorm::impl::gpu
