#include "cpu/platform/fork.hpp"

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "common/system/system.hpp"

namespace bnorm::impl::cpu {

// It lives as long as the process.
class Deputy {
public:
    [[noreturn]] void serve() {
        std::unique_lock lock(mutex_);
        for (;;) {
            changed_.wait(lock, [&] { return call_ != nullptr; });
            call_(context_);
            call_ = nullptr;
            changed_.notify_one();
        }
    }

    void run(void (*call)(const void *), const void *context) {
        std::unique_lock lock(mutex_);
        call_ = call;
        context_ = context;
        changed_.notify_one();
        changed_.wait(lock, [&] { return call_ == nullptr; });
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    void (*call_)(const void *) = nullptr;
    const void *context_ = nullptr;
};

namespace {

// A process has at most one thread that came through a fork.
bool is_child = false;
std::thread::id survivor;
Deputy *deputy = nullptr;

// From the start, because the program may use OpenMP and fork before it first calls the library.
[[maybe_unused]] const bool notes_forks = system::call_in_each_child([] {
    is_child = true;
    survivor = std::this_thread::get_id();
    deputy = nullptr;
});

}  // namespace

Deputy *deputy_of_this_thread() {
    if (!is_child || survivor != std::this_thread::get_id()) return nullptr;
    if (deputy == nullptr) {
        auto started = std::make_unique<Deputy>();
        std::thread(&Deputy::serve, started.get()).detach();
        deputy = started.release();
    }
    return deputy;
}

void delegate(Deputy &to, void (*call)(const void *), const void *context) {
    to.run(call, context);
}

}  // namespace bnorm::impl::cpu
