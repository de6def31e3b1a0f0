// These replace the operators for the whole process, the library included.
#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

#include "faults.hpp"

namespace test {
thread_local Resource heap;
thread_local Resource opencl;
thread_local bool is_in_driver = false;
}  // namespace test

namespace {

constexpr std::align_val_t usual{alignof(std::max_align_t)};

void *take(size_t size, std::align_val_t alignment) {
    if (!test::is_in_driver && test::heap.strikes()) return nullptr;
    void *block = nullptr;
    if (posix_memalign(&block, static_cast<size_t>(std::max(alignment, usual)), size) != 0)
        return nullptr;
    if (!test::is_in_driver) ++test::heap.held;
    return block;
}

void give_back(void *block) {
    if (block != nullptr && !test::is_in_driver) --test::heap.held;
    std::free(block);
}

}  // namespace

void *operator new(size_t size, std::align_val_t alignment) {
    void *block = take(size, alignment);
    if (block == nullptr) throw std::bad_alloc();
    return block;
}
void *operator new(size_t size, std::align_val_t alignment,
                   const std::nothrow_t & /*tag*/) noexcept {
    return take(size, alignment);
}
void *operator new(size_t size, const std::nothrow_t & /*tag*/) noexcept {
    return take(size, usual);
}
void *operator new(size_t size) { return operator new(size, usual); }
void operator delete(void *block) noexcept { give_back(block); }
void operator delete(void *block, size_t /*size*/) noexcept { give_back(block); }
void operator delete(void *block, std::align_val_t /*alignment*/) noexcept { give_back(block); }
void operator delete(void *block, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
    give_back(block);
}
