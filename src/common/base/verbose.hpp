// The output that BNORM_VERBOSE and bnorm_set_verbose() ask for.
#pragma once

#include <atomic>

namespace bnorm::impl {

// Each level includes those before it. Failures are printed along with executions.
enum class Verbosity { silent, executions, dispatch, not_read_yet };

extern std::atomic<Verbosity> current_verbosity;
// The same, with the environment's level if none was set.
Verbosity settled_verbosity() noexcept;

inline bool verbose(Verbosity level) noexcept {
    return current_verbosity.load(std::memory_order_relaxed) >= level &&
           settled_verbosity() >= level;
}
inline void set_verbosity(Verbosity level) noexcept { current_verbosity = level; }

// Prints the line "bnorm_verbose,<event>,<details>" to stdout.
void print_verbose(const char *event, const char *details) noexcept;

}  // namespace bnorm::impl
