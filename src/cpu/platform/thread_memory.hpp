// The working memory of the threads of one execution, which is too large for a small stack.
#pragma once

#include <cstddef>

namespace bnorm::impl::cpu {

// The process keeps one allocation for each execution that has run at the same time as others, and
// lends it out again. So a steady program allocates nothing, and primitives share the cache lines.
class ThreadMemory {
public:
    static constexpr size_t bytes_for_each = size_t{2304} << 10;
    static constexpr size_t mapped_bytes = size_t{1280} << 10;  // Small buffers belong in these.

    // Fails with out_of_memory if there is none to lend and no more can be had.
    explicit ThreadMemory(int threads);
    ThreadMemory(const ThreadMemory &) = delete;
    ThreadMemory &operator=(const ThreadMemory &) = delete;
    ~ThreadMemory();

    // It starts on a page, and holds whatever its last user left there.
    void *of(int thread) const { return start_ + thread * bytes_for_each; }

private:
    struct Loan;
    static Loan &take_loan();

    Loan &loan_;
    std::byte *start_;
};

}  // namespace bnorm::impl::cpu
