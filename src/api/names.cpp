// The names of the API's values.
#include "common/base/names.hpp"

#include "bnorm.h"
#include "common/memory/format_tag.hpp"

using bnorm::impl::name_of;

const char *bnorm_status2str(bnorm_status_t v) { return name_of(v); }
const char *bnorm_dt2str(bnorm_data_type_t v) { return name_of(v); }
const char *bnorm_fmt_kind2str(bnorm_format_kind_t v) { return name_of(v); }
const char *bnorm_engine_kind2str(bnorm_engine_kind_t v) { return name_of(v); }
const char *bnorm_prop_kind2str(bnorm_prop_kind_t v) { return name_of(v); }
const char *bnorm_prim_kind2str(bnorm_primitive_kind_t v) { return name_of(v); }
const char *bnorm_alg_kind2str(bnorm_alg_kind_t v) { return name_of(v); }
const char *bnorm_scratchpad_mode2str(bnorm_scratchpad_mode_t v) { return name_of(v); }
const char *bnorm_fpmath_mode2str(bnorm_fpmath_mode_t v) { return name_of(v); }
const char *bnorm_accumulation_mode2str(bnorm_accumulation_mode_t v) { return name_of(v); }
const char *bnorm_rounding_mode2str(bnorm_rounding_mode_t v) { return name_of(v); }
const char *bnorm_quantization_mode2str(bnorm_quantization_mode_t v) { return name_of(v); }
const char *bnorm_cpu_isa2str(bnorm_cpu_isa_t v) { return name_of(v); }
const char *bnorm_cpu_isa_hints2str(bnorm_cpu_isa_hints_t v) { return name_of(v); }

const char *bnorm_fmt_tag2str(bnorm_format_tag_t v) {
    if (v == bnorm_format_tag_undef) return "undef";
    if (v == bnorm_format_tag_any) return "any";
    const char *name = name_of(v);
    return name ? name : "unknown fmt_tag";
}

const char *bnorm_runtime2str(unsigned v) {
    switch (v) {
        case BNORM_RUNTIME_NONE: return "none";
        case BNORM_RUNTIME_SEQ: return "sequential";
        case BNORM_RUNTIME_OMP: return "OpenMP";
        case BNORM_RUNTIME_TBB: return "TBB";
        case BNORM_RUNTIME_THREADPOOL: return "threadpool";
        case BNORM_RUNTIME_OCL: return "OpenCL";
        default: return "unknown";
    }
}
