// All that the library asks of the operating system. Each system has a source file beside this one,
// and cmake/System.cmake has what its linker needs.
#pragma once

#include <cstdint>
#include <vector>

namespace bnorm::impl::system {

struct Cache {
    int level;
    int64_t bytes;
    int sharers;  // The hardware threads that share one instance.
};

// Those of the first core, from the lowest level up. It is empty if the system does not tell.
std::vector<Cache> caches();

// The hardware threads that the process may use now, even if the calling thread is pinned.
int usable_cores();

// Lets the calling thread run on all of those. A new thread is pinned where its creator was.
void unpin_this_thread();

// The length of this thread's SVE vectors, or 0.
int sve_bits();

// Any of them may be null.
struct ForkHandlers {
    void (*before)();
    void (*in_parent)();
    void (*in_child)();
};

// Returns false if there are no forks.
bool call_at_each_fork(const ForkHandlers &handlers);

// Keeps the library's code in the process for good, because its threads never end.
void stay_loaded();

extern const char *const opencl_loader;

// Null if it is missing. It is never closed.
void *open_library(const char *name);

// A function of the same name that the program has already comes first. `library` may be null.
using Function = void (*)();
Function find_function(void *library, const char *name);

}  // namespace bnorm::impl::system
