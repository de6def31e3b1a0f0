// What Linux and macOS share.
#include <dlfcn.h>
#include <pthread.h>

#include "common/system/system.hpp"

namespace bnorm::impl::system {

bool call_at_each_fork(const ForkHandlers &handlers) {
    return pthread_atfork(handlers.before, handlers.in_parent, handlers.in_child) == 0;
}

// Linux has the linker's nodelete for this. macOS never unloads a library with thread-local data.
void stay_loaded() {}

void *open_library(const char *name) { return dlopen(name, RTLD_NOW | RTLD_LOCAL); }

Function find_function(void *library, const char *name) {
    void *in_process = dlsym(RTLD_DEFAULT, name);
    return reinterpret_cast<Function>(in_process || !library ? in_process : dlsym(library, name));
}

}  // namespace bnorm::impl::system
