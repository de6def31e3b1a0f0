#include "cpu/platform/workers.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "common/system/system.hpp"

namespace bnorm::impl::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Part i of each round goes to the same thread, whose cache has its data.
struct Assignment {
    void run() const {
        for (int i = first; i < count; i += stride) task(data, i);
    }

    void (*task)(void *, int);
    void *data;
    int first;
    int stride;
    int count;
    int cores;  // Those that the process has.
};

// It lives as long as the process.
class alignas(64) Worker {
public:
    [[noreturn]] void serve() {
        for (int cores = 0;;) {
            wait_until_busy_is(true);
            if (cores != assignment_.cores) system::unpin_this_thread();
            cores = assignment_.cores;
            assignment_.run();
            set_busy(false);
        }
    }

    void start(const Assignment &assignment) {
        assignment_ = assignment;
        set_busy(true);
    }

    void finish() { wait_until_busy_is(false); }

private:
    void set_busy(bool value) {
        is_busy_ = value;
        if (sleepers_ == 0) return;
        const std::lock_guard lock(mutex_);
        changed_.notify_all();
    }

    // Waking a thread takes longer than most waits between phases or layers, so it watches first.
    void wait_until_busy_is(bool value) {
        const Clock::time_point deadline = Clock::now() + std::chrono::microseconds(200);
        while (is_busy_ != value) {
            if (Clock::now() > deadline) return sleep_until_busy_is(value);
            std::this_thread::yield();
        }
    }

    void sleep_until_busy_is(bool value) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        changed_.wait(lock, [&] { return is_busy_ == value; });
        --sleepers_;
    }

    Assignment assignment_{};
    std::atomic<bool> is_busy_{false};
    std::atomic<int> sleepers_{0};
    std::mutex mutex_;
    std::condition_variable changed_;
};

using Crew = std::vector<Worker *>;

// One execution at a time has the crew. A fork copies none of its threads, so a child starts anew.
std::atomic<bool> crew_is_taken{false};
Crew *crew = nullptr;

void forget_crew() {
    crew = nullptr;
    crew_is_taken = false;
}

[[maybe_unused]] const bool forks_forget_crew =
    system::call_at_each_fork({nullptr, nullptr, forget_crew});

// Returns how many there are for the taking, which is fewer if the system refuses more.
int hire(int wanted) noexcept {
    try {
        if (crew == nullptr) crew = new Crew;
        crew->reserve(wanted);
        while (static_cast<int>(crew->size()) < wanted) {
            auto worker = std::make_unique<Worker>();
            std::thread(&Worker::serve, worker.get()).detach();
            crew->push_back(worker.release());
        }
        return wanted;
    } catch (const std::exception &) {
        return crew ? std::min(wanted, static_cast<int>(crew->size())) : 0;
    }
}

// It is read once, because another thread may be changing the environment later on.
int threads_asked_for() {
    static std::atomic<int> asked{-1};
    if (asked < 0) {
        const char *setting = std::getenv("OMP_NUM_THREADS");
        asked = static_cast<int>(
            std::clamp(setting ? std::strtol(setting, nullptr, 10) : 0, 0L, 4096L));
    }
    return asked;
}

// What a thread last found out. Asking takes system calls, and the answer may change at any time.
struct Concurrency {
    void refresh() {
        cores = system::usable_cores();
        threads = threads_asked_for() > 0 ? threads_asked_for() : cores;
        expiry = Clock::now() + std::chrono::milliseconds(1);
    }

    const Concurrency &recent() {
        if (Clock::now() > expiry) refresh();
        return *this;
    }

    int cores = 0;
    int threads = 0;
    Clock::time_point expiry;
};

thread_local Concurrency usual;
thread_local int own_concurrency = 0;

}  // namespace

int max_concurrency() {
    usual.refresh();
    return recent_max_concurrency();
}

int recent_max_concurrency() {
    return own_concurrency > 0 ? own_concurrency : usual.recent().threads;
}

void set_max_concurrency(int threads) { own_concurrency = threads; }

void run_on_workers(int count, void (*task)(void *data, int i), void *data) {
    const int cores = usual.recent().cores;
    if (crew_is_taken.exchange(true)) return Assignment{task, data, 0, 1, count, 0}.run();
    const int helpers = hire(count - 1);
    for (int i = 0; i < helpers; ++i)
        (*crew)[i]->start({task, data, i + 1, helpers + 1, count, cores});
    Assignment{task, data, 0, helpers + 1, count, 0}.run();
    for (int i = 0; i < helpers; ++i) (*crew)[i]->finish();
    crew_is_taken = false;
}

}  // namespace bnorm::impl::cpu
