#include "gpu/stream.hpp"

namespace bnorm::impl::gpu {

GpuStream::GpuStream(Engine &owner, cl_command_queue queue, const Events &events)
    : Stream(owner), events_(events) {
    check(cl().RetainCommandQueue(queue), "clRetainCommandQueue");
    queue_ = OwnedQueue(queue);
}

Submission::Submission(Stream &stream, const Memory *scratchpad)
    : stream_(static_cast<GpuStream &>(stream)) {
    if (scratchpad != nullptr) {
        turn_ = &static_cast<Buffer &>(*scratchpad->storage).turn();
        turn_lock_ = std::unique_lock(turn_->mutex);
        // Waiting for a command that failed would fail every later execution too.
        cl_event previous = turn_->previous.get();
        if (previous && property<cl_int>(cl().GetEventInfo, previous,
                                         CL_EVENT_COMMAND_EXECUTION_STATUS) <= CL_COMPLETE)
            turn_->previous = OwnedEvent();
    }
    // One event stands for all the dependencies, so no list has to be allocated.
    const Events &events = stream_.events();
    if (events.count > 0) {
        cl_event all = nullptr;
        check(cl().EnqueueMarkerWithWaitList(stream_.queue(), events.count, events.dependencies,
                                             &all),
              "clEnqueueMarkerWithWaitList");
        last_ = OwnedEvent(all);
    }
}

void Submission::record(OwnedEvent event) {
    last_ = std::move(event);
    if (turn_ == nullptr) return;
    check(cl().RetainEvent(last_.get()), "clRetainEvent");
    turn_->previous = OwnedEvent(last_.get());
}

void Submission::submit() {
    OwnedEvent *done = stream_.events().done;
    if (done && !last_.get()) {
        enqueue(cl().EnqueueMarkerWithWaitList, "clEnqueueMarkerWithWaitList");
    }
    check(cl().Flush(stream_.queue()), "clFlush");
    if (done) *done = std::move(last_);
}

}  // namespace bnorm::impl::gpu
