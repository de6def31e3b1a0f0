#include "cpu/platform/thread_memory.hpp"

#include <atomic>
#include <new>

#include "common/base/error.hpp"

namespace bnorm::impl::cpu {
namespace {

constexpr size_t page_bytes = 4096;

// Kernels prefetch past the part of a buffer that they use. In a page that was never touched, each
// such prefetch would walk the page tables. Reading one maps it, and takes no memory on most
// systems.
void map_pages(const volatile std::byte *first, size_t bytes) {
    for (size_t offset = 0; offset < bytes; offset += page_bytes) static_cast<void>(first[offset]);
}

}  // namespace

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
    constexpr std::align_val_t page{page_bytes};
    if (threads > loan_.threads) {
        void *larger = operator new(threads *bytes_for_each, page, std::nothrow);
        if (larger == nullptr) {
            loan_.give_back();
            fail(bnorm_out_of_memory, "could not allocate ", bytes_for_each, " bytes for each of ",
                 threads, " threads");
        }
        for (int thread = 0; thread < threads; ++thread)
            map_pages(static_cast<std::byte *>(larger) + thread * bytes_for_each, mapped_bytes);
        operator delete(std::exchange(loan_.memory, larger), page);
        loan_.threads = threads;
    }
    start_ = static_cast<std::byte *>(loan_.memory);
}

ThreadMemory::~ThreadMemory() { loan_.give_back(); }

}  // namespace bnorm::impl::cpu
