// Primitive attributes, as the caller set them. Each operation decides which it can serve.
#pragma once

#include <vector>

#include "bnorm_types.h"

namespace bnorm::impl {

struct PostOp {
    bnorm_primitive_kind_t kind = bnorm_undefined_primitive;
    bnorm_alg_kind_t algorithm = bnorm_alg_kind_undef;
    float alpha = 0;
    float beta = 0;
};

}  // namespace bnorm::impl

struct bnorm_post_ops {
    std::vector<bnorm::impl::PostOp> entries;
};

struct bnorm_primitive_attr {
    bnorm_scratchpad_mode_t scratchpad_mode = bnorm_scratchpad_mode_library;
    bnorm_fpmath_mode_t fpmath_mode = bnorm_fpmath_mode_strict;
    bool deterministic = false;
    bool quantized = false;  // Scales or zero points were asked for.
    bnorm_post_ops post_ops;
};

namespace bnorm::impl {
using Attributes = bnorm_primitive_attr;
}
