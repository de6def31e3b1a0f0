#include "gpu/runtime/stream.hpp"

namespace bnorm::impl::gpu {

GpuStream::GpuStream(Engine &owner, cl_command_queue queue)
    : Stream(owner),
      queue_(queue),
      is_in_order_((property<cl_command_queue_properties>(cl().GetCommandQueueInfo, queue,
                                                          CL_QUEUE_PROPERTIES) &
                    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0) {
    check(cl().RetainCommandQueue(queue), "clRetainCommandQueue");
    reference_ = OwnedQueue(queue);
}

Submission::Submission(Stream &stream, const Argument *scratchpad, int commands)
    : stream_(static_cast<GpuStream &>(stream)),
      commands_left_(commands),
      waits_(stream_.events().dependencies),
      wait_count_(stream_.events().count) {
    if (scratchpad == nullptr || commands == 0) return;
    turn_ = &static_cast<Buffer &>(*scratchpad->memory->storage).turn();
    turn_lock_ = std::unique_lock(turn_->mutex);
    wait_for_turn();
}

// The scratchpad is busy until the last command that got through has ended, even after a failure.
Submission::~Submission() {
    if (turn_ == nullptr || !has_started_) return;
    cl_event end = last_.give_away();
    if (end == nullptr) cl().EnqueueMarkerWithWaitList(stream_.queue(), 0, nullptr, &end);
    turn_->previous = OwnedEvent(end);
    turn_->queue = stream_.queue();
}

void Submission::wait_for_turn() {
    cl_event previous = turn_->previous.get();
    if (previous == nullptr || (turn_->queue == stream_.queue() && stream_.is_in_order())) return;
    // Waiting for a command that failed would fail every later execution too.
    if (property<cl_int>(cl().GetEventInfo, previous, CL_EVENT_COMMAND_EXECUTION_STATUS) <=
        CL_COMPLETE)
        return;
    // One event stands for all the dependencies, so no list has to be allocated.
    if (wait_count_ > 0) {
        check(cl().EnqueueMarkerWithWaitList(stream_.queue(), wait_count_, waits_, &own_waits_[1]),
              "clEnqueueMarkerWithWaitList");
        dependencies_ = OwnedEvent(own_waits_[1]);
    }
    own_waits_[0] = previous;
    waits_ = own_waits_;
    wait_count_ = wait_count_ > 0 ? 2 : 1;
}

void Submission::follow(cl_event event) {
    has_started_ = true;
    last_ = OwnedEvent(event);
    own_waits_[0] = event;
    waits_ = own_waits_;
    wait_count_ = event != nullptr ? 1 : 0;
}

void Submission::submit() {
    OwnedEvent *done = stream_.events().done;
    if (!has_started_ && (done != nullptr || wait_count_ > 0))
        enqueue(cl().EnqueueMarkerWithWaitList, "clEnqueueMarkerWithWaitList");
    check(cl().Flush(stream_.queue()), "clFlush");
    if (done == nullptr) return;
    check(cl().RetainEvent(last_.get()), "clRetainEvent");
    *done = OwnedEvent(last_.get());
}

}  // namespace bnorm::impl::gpu
