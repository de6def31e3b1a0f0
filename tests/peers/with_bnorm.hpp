// What both halves of the program use. The build compiles the program twice: as it is, and renamed
// for oneDNN. So everything here has internal linkage.
#pragma once

#include <oneapi/bnorm/bnorm_debug.h>

#include <oneapi/bnorm/bnorm.hpp>

#include "transcript.hpp"

namespace peers {
namespace {

using namespace bnorm;
using tag = memory::format_tag;
using type = memory::data_type;
using flag = normalization_flags;
using forward_desc = batch_normalization_forward::primitive_desc;
using backward_desc = batch_normalization_backward::primitive_desc;
using layer_forward_desc = layer_normalization_forward::primitive_desc;
using layer_backward_desc = layer_normalization_backward::primitive_desc;
using group_forward_desc = group_normalization_forward::primitive_desc;
using group_backward_desc = group_normalization_backward::primitive_desc;

inline constexpr int argument_ids[] = {
    BNORM_ARG_SRC,      BNORM_ARG_DST,        BNORM_ARG_MEAN,      BNORM_ARG_VARIANCE,
    BNORM_ARG_SCALE,    BNORM_ARG_SHIFT,      BNORM_ARG_WORKSPACE, BNORM_ARG_DIFF_SRC,
    BNORM_ARG_DIFF_DST, BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT};

inline const engine &cpu() {
    static const engine shared(engine::kind::cpu, 0);
    return shared;
}

inline primitive_attr with_post_op(algorithm function, float alpha) {
    post_ops ops;
    ops.append_eltwise(function, alpha, 0);
    primitive_attr attr;
    attr.set_post_ops(ops);
    return attr;
}

}  // namespace
}  // namespace peers
