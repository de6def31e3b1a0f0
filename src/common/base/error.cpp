#include "common/base/error.hpp"

#include <array>
#include <cstdio>

#include "common/base/names.hpp"
#include "common/base/verbose.hpp"

namespace bnorm::impl {
namespace {

// A plain array: recording a failure must not allocate, and a thread-local destructor would keep
// the library from being unloaded.
thread_local std::array<char, 1024> last_message{};

}  // namespace

bnorm_status_t record_failure(bnorm_status_t status, const char *message) noexcept {
    std::snprintf(last_message.data(), last_message.size(), "%s", message);
    if (verbose(Verbosity::executions)) print_verbose(name_of(status), message);
    return status;
}

const char *last_failure() noexcept { return last_message.data(); }

}  // namespace bnorm::impl
