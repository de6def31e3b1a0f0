#include "common/base/verbose.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace bnorm::impl {
namespace {

// oneDNN's word for a kind of output selects the lowest level that has it.
Verbosity level_named(std::string_view word) {
    for (const char *name : {"2", "all", "dispatch", "profile", "profile_create"}) {
        if (word == name) return Verbosity::dispatch;
    }
    for (const char *name : {"1", "error", "check", "profile_exec"}) {
        if (word == name) return Verbosity::executions;
    }
    return Verbosity::silent;
}

Verbosity level_from_environment() {
    const char *setting = std::getenv("BNORM_VERBOSE");
    Verbosity level = Verbosity::silent;
    for (std::string_view words = setting ? setting : ""; !words.empty();) {
        const std::string_view word = words.substr(0, words.find(','));
        level = std::max(level, level_named(word));
        words.remove_prefix(std::min(word.size() + 1, words.size()));
    }
    return level;
}

}  // namespace

std::atomic<Verbosity> current_verbosity{Verbosity::not_read_yet};

Verbosity settled_verbosity() noexcept {
    Verbosity unread = Verbosity::not_read_yet;
    if (current_verbosity == unread)
        current_verbosity.compare_exchange_strong(unread, level_from_environment());
    return current_verbosity;
}

void print_verbose(const char *event, const char *details) noexcept {
    std::printf("bnorm_verbose,%s,%s\n", event, details);
    std::fflush(stdout);
}

}  // namespace bnorm::impl
