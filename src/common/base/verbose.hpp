// The output that BNORM_VERBOSE and bnorm_set_verbose() ask for.
#pragma once

namespace bnorm::impl {

// Each level includes those before it. Failures are printed along with executions.
enum class Verbosity { silent, executions, dispatch };

bool verbose(Verbosity level) noexcept;
void set_verbosity(Verbosity level) noexcept;

// Prints the line "bnorm_verbose,<event>,<details>" to stdout.
void print_verbose(const char *event, const char *details) noexcept;

}  // namespace bnorm::impl
