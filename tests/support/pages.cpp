#include "pages.hpp"

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <atomic>
#include <new>

namespace test {
namespace {

#ifdef _WIN32
size_t page_bytes() { return 4096; }

std::shared_ptr<void> reserve(size_t bytes) {
    void *start = VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_NOACCESS);
    if (start == nullptr) throw std::bad_alloc();
    return {start, [](void *address) { VirtualFree(address, 0, MEM_RELEASE); }};
}

void allow_access(void *first, size_t bytes) {
    VirtualAlloc(first, bytes, MEM_COMMIT, PAGE_READWRITE);
}
#else
size_t page_bytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

std::shared_ptr<void> reserve(size_t bytes) {
    void *start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    return {start, [bytes](void *address) { munmap(address, bytes); }};
}

void allow_access(void *first, size_t bytes) { mprotect(first, bytes, PROT_READ | PROT_WRITE); }
#endif

}  // namespace

void *map_between_guards(size_t size, std::shared_ptr<void> &mapping) {
    const size_t page = page_bytes();
    const size_t usable = (size + page - 1) / page * page;
    mapping = reserve(usable + 2 * page);
    char *first = static_cast<char *>(mapping.get()) + page;
    allow_access(first, usable);
    // Two in three touch the end, so that no argument always gets the same side.
    static std::atomic<unsigned> made{0};
    return ++made % 3 == 0 ? first : first + usable - size;
}

}  // namespace test
