#include "groups.hpp"

#include <bnorm.h>

#include <algorithm>
#include <stdexcept>

namespace bench {
namespace {

const char *operation_of(const Problem &problem) {
    if (problem.post_op != PostOp::none) return "";
    if (problem.layer && problem.flags == (bnorm_use_scale | bnorm_rms_norm)) return "rms";
    if (problem.flags != (bnorm_use_scale | bnorm_use_shift)) return "";
    return problem.layer ? "layer" : problem.groups > 0 ? "group" : "batch";
}

}  // namespace

std::optional<Activation> activation_of(PostOp post_op) {
    switch (post_op) {
        case PostOp::silu: return Activation{bnorm_eltwise_swish, 1, 0};
        case PostOp::gelu: return Activation{bnorm_eltwise_gelu_erf, 0, 0};
        case PostOp::hardswish: return Activation{bnorm_eltwise_hardswish, 1.0F / 6, 0.5F};
        default: return std::nullopt;
    }
}

std::vector<Group> groups_of(const Options &options) {
    std::vector<Group> groups;
    for (const Shape &shape : options.shapes) {
        for (const Layout &layout : options.layouts) {
            const int tag = layout.tags[shape.dims.size() - 2];
            if (tag == 0 || shape.dims[1] < layout.block) continue;
            if (options.layer && shape.dims.size() == 2 && &layout != &options.layouts.front())
                continue;
            for (const Named<int> &type : options.types) {
                Group &group = groups.emplace_back();
                group.problem = {shape,         tag,          tag,
                                 type.value,    type.value,   Pass::training,
                                 options.flags, options.layer};
                if (options.group) group.problem.groups = std::max<int64_t>(shape.groups, 1);
                group.problem.post_op = options.post_op;
                group.row.shape = shape.text();
                group.row.layout = layout.name;
                group.row.type = type.name;
                group.row.elements = static_cast<double>(shape.elements());
            }
        }
    }
    for (size_t i = 0, count = groups.size(); options.also_rms && i < count; ++i) {
        Group rms = groups[i];
        rms.problem.flags = bnorm_use_scale | bnorm_rms_norm;
        rms.row.layout += " rms";
        groups.push_back(rms);
    }
    for (Group &group : groups) group.row.operation = operation_of(group.problem);
    if (groups.empty()) throw std::invalid_argument("none of the layouts fits any of the shapes");
    return groups;
}

}  // namespace bench
