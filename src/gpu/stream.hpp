// A command queue, and the commands that one execution puts on it.
#pragma once

#include <mutex>

#include "gpu/buffer.hpp"
#include "gpu/engine.hpp"

namespace bnorm::impl::gpu {

// What one execution waits for, and where to put the event of its end.
struct Events {
    const cl_event *dependencies = nullptr;
    cl_uint count = 0;
    OwnedEvent *done = nullptr;
};

class GpuStream final : public Stream {
public:
    // Retains the queue. A stream with events is made for one execution.
    GpuStream(Engine &owner, cl_command_queue queue, const Events &events = {});

    cl_command_queue queue() const { return queue_.get(); }
    const Events &events() const { return events_; }
    void wait() override { check(cl().Finish(queue()), "clFinish"); }

private:
    OwnedQueue queue_;
    Events events_;
};

// Local memory, as a kernel's argument.
struct LocalBytes {
    size_t count;
};

// Each command waits for the one before, so they are in order on any queue.
class Submission {
public:
    // `scratchpad` may be null.
    Submission(Stream &stream, const Memory *scratchpad);

    // `function` is a clEnqueue* one, and `args` lie between its queue and its events.
    template <class Function, class... Args>
    void enqueue(Function function, const char *name, Args... args) {
        cl_event waits[2] = {};
        cl_uint count = 0;
        if (last_.get()) waits[count++] = last_.get();
        if (turn_ && turn_->previous.get() && turn_->previous.get() != last_.get()) {
            waits[count++] = turn_->previous.get();
        }
        cl_event event = nullptr;
        check(function(stream_.queue(), args..., count, count > 0 ? waits : nullptr, &event), name);
        record(OwnedEvent(event));
    }

    template <class... Args>
    void launch(Kernel &kernel, dim_t work_items, dim_t group, const Args &...args) {
        const std::lock_guard lock(kernel.mutex);
        cl_uint index = 0;
        (set_argument(kernel, index++, args), ...);
        const auto global = static_cast<size_t>(work_items);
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
    static void set_argument(Kernel &kernel, cl_uint index, LocalBytes bytes) {
        check(cl().SetKernelArg(kernel.handle.get(), index, bytes.count, nullptr),
              "clSetKernelArg");
    }

    void record(OwnedEvent event);

    GpuStream &stream_;
    Buffer::Turn *turn_ = nullptr;
    std::unique_lock<std::mutex> turn_lock_;
    OwnedEvent last_;
};

}  // namespace bnorm::impl::gpu
