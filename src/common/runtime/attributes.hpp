// Primitive attributes, as the caller set them. Each operation decides which it can serve.
#pragma once

#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "common/base/names.hpp"
#include "common/memory/memory_desc.hpp"

namespace bnorm::impl {

struct PostOp {
    bnorm_primitive_kind_t kind = bnorm_undefined_primitive;
    bnorm_alg_kind_t algorithm = bnorm_alg_kind_undef;
    double alpha = 0;  // Or the scale of a sum.
    double beta = 0;
    int32_t zero_point = 0;
    int mask = 0;  // Of a PReLU.
    bnorm_data_type_t type = bnorm_data_type_undef;
    MemoryDesc src1;
    MemoryDesc src2;
};

inline const char *name_of(const PostOp &op) {
    return op.algorithm == bnorm_alg_kind_undef ? name_of(op.kind) : name_of(op.algorithm);
}

// The scales or the zero points of one argument.
struct Quantity {
    int mask;  // The axes that they vary along.
    bnorm_data_type_t type;
    const char *unsupported_form;  // Null, or what no primitive takes about them.
};

using Quantities = std::map<int, Quantity>;

struct AxisList {
    int count = 0;
    std::array<int, BNORM_MAX_NDIMS> axes{};
};

// Each is undef for the default.
struct ParameterTypes {
    bnorm_data_type_t scale_shift = bnorm_data_type_undef;
    bnorm_data_type_t stats = bnorm_data_type_undef;
    bnorm_data_type_t running_stats = bnorm_data_type_undef;
};

// Each is the zero descriptor if its tensor is left out.
struct ResidualDescs {
    MemoryDesc residual;
    MemoryDesc bias;
    MemoryDesc sum;
};

}  // namespace bnorm::impl

struct bnorm_post_ops {
    std::vector<bnorm::impl::PostOp> entries;
};

struct bnorm_primitive_attr {
    bnorm_scratchpad_mode_t scratchpad_mode = bnorm_scratchpad_mode_library;
    bnorm_fpmath_mode_t fpmath_mode = bnorm_fpmath_mode_strict;
    bool fpmath_covers_integers = false;
    bnorm_accumulation_mode_t accumulation_mode = bnorm_accumulation_mode_strict;
    std::set<int> stochastic_arguments;
    bool deterministic = false;
    bnorm::impl::Quantities scales;
    bnorm::impl::Quantities zero_points;
    bnorm_post_ops post_ops;
    std::optional<bnorm::impl::AxisList> reduced_axes;
    bnorm::impl::ParameterTypes parameter_types;
    std::optional<double> epsilon;
    bnorm_phase_t phase = bnorm_phase_all;
    bnorm_variance_mode_t variance_mode = bnorm_variance_two_step;
    bnorm::impl::ResidualDescs added;
    bnorm_data_type_t normalized_type = bnorm_data_type_undef;
    bool has_row_scales = false;
    float upper_bound = INFINITY;
    bnorm::impl::MemoryDesc mask;
};

namespace bnorm::impl {
using Attributes = bnorm_primitive_attr;
}
