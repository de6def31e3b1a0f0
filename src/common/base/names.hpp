// The names of the API's values, spelled as oneDNN spells them.
#pragma once

#include "bnorm_types.h"

namespace bnorm::impl {

// For a value that the API does not define, the name starts with "unknown".
const char *name_of(bnorm_status_t value);
const char *name_of(bnorm_data_type_t value);
const char *name_of(bnorm_format_kind_t value);
const char *name_of(bnorm_engine_kind_t value);
const char *name_of(bnorm_prop_kind_t value);
const char *name_of(bnorm_primitive_kind_t value);
const char *name_of(bnorm_alg_kind_t value);
const char *name_of(bnorm_scratchpad_mode_t value);
const char *name_of(bnorm_fpmath_mode_t value);
const char *name_of(bnorm_accumulation_mode_t value);
const char *name_of(bnorm_rounding_mode_t value);
const char *name_of(bnorm_quantization_mode_t value);
const char *name_of(bnorm_cpu_isa_t value);
const char *name_of(bnorm_cpu_isa_hints_t value);

}  // namespace bnorm::impl
