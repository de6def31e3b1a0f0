#include "cpu/platform/thread_memory.hpp"

#include <atomic>
#include <new>

#include "common/base/error.hpp"

namespace bnorm::impl::cpu {

// Loans are never freed, so the list needs no lock, and a thread that ends has nothing to clean up.
struct alignas(64) ThreadMemory::Loan {
    bool try_take() {
        return !is_taken.load(std::memory_order_relaxed) &&
               !is_taken.exchange(true, std::memory_order_acquire);
    }
    void give_back() { is_taken.store(false, std::memory_order_release); }

    std::atomic<bool> is_taken{true};
    Loan *next = nullptr;
    void *memory = nullptr;
    int threads = 0;
};

ThreadMemory::Loan &ThreadMemory::take_loan() {
    static std::atomic<Loan *> first{nullptr};
    // The caller's last one is the most likely to be free, and to be in its cache.
    thread_local Loan *last_taken = nullptr;
    if (last_taken && last_taken->try_take()) return *last_taken;

    for (Loan *loan = first; loan != nullptr; loan = loan->next) {
        if (loan->try_take()) return *(last_taken = loan);
    }
    last_taken = new Loan;
    last_taken->next = first;
    while (!first.compare_exchange_weak(last_taken->next, last_taken)) {
    }
    return *last_taken;
}

ThreadMemory::ThreadMemory(int threads) : loan_(take_loan()) {
    constexpr std::align_val_t page{4096};
    if (threads > loan_.threads) {
        void *larger = operator new(threads *bytes_for_each, page, std::nothrow);
        if (larger == nullptr) {
            loan_.give_back();
            fail(bnorm_out_of_memory, "could not allocate ", bytes_for_each, " bytes for each of ",
                 threads, " threads");
        }
        operator delete(std::exchange(loan_.memory, larger), page);
        loan_.threads = threads;
    }
    start_ = static_cast<std::byte *>(loan_.memory);
}

ThreadMemory::~ThreadMemory() { loan_.give_back(); }

}  // namespace bnorm::impl::cpu
