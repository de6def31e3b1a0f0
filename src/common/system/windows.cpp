// Windows.
#include <windows.h>

#include <algorithm>

#include "common/system/system.hpp"

namespace bnorm::impl::system {

const char *const opencl_loader = "OpenCL.dll";

std::vector<Cache> caches() {
    DWORD bytes = 0;
    GetLogicalProcessorInformation(nullptr, &bytes);
    std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(bytes / sizeof parts[0]);
    std::vector<Cache> found;
    if (!GetLogicalProcessorInformation(parts.data(), &bytes)) return found;
    for (const SYSTEM_LOGICAL_PROCESSOR_INFORMATION &part : parts) {
        if (part.Relationship == RelationCache && (part.ProcessorMask & 1) != 0)
            found.push_back(
                {part.Cache.Level, part.Cache.Size, __builtin_popcountll(part.ProcessorMask)});
    }
    std::sort(found.begin(), found.end(),
              [](const Cache &a, const Cache &b) { return a.level < b.level; });
    return found;
}

// A process that spans several groups of 64 has no mask.
int usable_cores() {
    DWORD_PTR allowed = 0;
    DWORD_PTR all = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
    if (allowed != 0) return __builtin_popcountll(allowed);
    return std::max(static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)), 1);
}

// A new thread starts with the affinity of its process.
void unpin_this_thread() {}

int sve_bits() { return 0; }

bool call_at_each_fork(const ForkHandlers & /*handlers*/) { return false; }

void stay_loaded() {
    HMODULE self = nullptr;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       opencl_loader, &self);
}

// A DLL that the program has loaded is found first, and the current folder is never searched.
void *open_library(const char *name) {
    return LoadLibraryExA(name, nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

Function find_function(void *library, const char *name) {
    return library ? reinterpret_cast<Function>(GetProcAddress(static_cast<HMODULE>(library), name))
                   : nullptr;
}

}  // namespace bnorm::impl::system
