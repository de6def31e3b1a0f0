/// @file
/// The C++ API: ownership and exceptions over the C API, with the names of oneDNN 3.x.
///
/// Include this file. It has the version, the last error and the settings that take effect, and
/// brings in these parts, each of which builds only on those above it.
///
/// | Part                     | Holds                                                          |
/// |--------------------------|----------------------------------------------------------------|
/// | bnorm/handle.hpp         | `error`, and the `handle` that every object is                 |
/// | bnorm/values.hpp         | `prop_kind`, `normalization_flags` and other free enumerations |
/// | bnorm/engine.hpp         | `engine`, `stream`, and the operators that combine flags       |
/// | bnorm/memory.hpp         | `memory` and `memory::desc`, with data types and format tags   |
/// | bnorm/primitive.hpp      | `primitive`, which executes                                    |
/// | bnorm/attributes.hpp     | `post_ops` and `primitive_attr`                                |
/// | bnorm/primitive_desc.hpp | The questions that every primitive descriptor answers          |
/// | bnorm/operations.hpp     | The normalizations, `reorder`, `moments_merge` and `folding`   |
/// | bnorm/idle_settings.hpp  | oneDNN's settings that change nothing here                     |
///
/// Objects are shared handles: a copy refers to the same thing. A failure throws bnorm::error,
/// unless the call returns a `status`. A call that takes `allow_empty` can give an empty object
/// instead.
///
/// bnorm.h has each call's rules. An enumerator means the same as the C one that it equals, and a
/// constructor that is `= default` makes an empty object.

#ifndef BNORM_HPP
#define BNORM_HPP

#include <iterator>
#include <string>

#include "bnorm/idle_settings.hpp"
#include "bnorm/operations.hpp"

/// The C++ API. Start at bnorm.hpp.
namespace bnorm {

/// See #bnorm_version_t.
using version_t = bnorm_version_t;

/// See bnorm_version().
inline const version_t *version() { return bnorm_version(); }

/// See bnorm_get_last_error(). It also explains an empty object made with `allow_empty`.
inline const char *get_last_error() { return bnorm_get_last_error(); }

/// See bnorm_set_verbose().
inline status set_verbose(int level) { return static_cast<status>(bnorm_set_verbose(level)); }

/// See bnorm_set_max_cpu_isa().
inline status set_max_cpu_isa(cpu_isa isa) {
    return static_cast<status>(bnorm_set_max_cpu_isa(static_cast<bnorm_cpu_isa_t>(isa)));
}

/// See bnorm_get_effective_cpu_isa().
inline cpu_isa get_effective_cpu_isa() {
    return static_cast<cpu_isa>(bnorm_get_effective_cpu_isa());
}

}  // namespace bnorm

/// Has `oneapi::bnorm`, an alias of ::bnorm, because oneDNN spells its namespace both ways.
namespace oneapi {
// Doxygen takes this alias for a recursive one.
/// @cond INTERNAL
namespace bnorm = ::bnorm;
/// @endcond
}  // namespace oneapi

#endif
