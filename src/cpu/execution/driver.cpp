#include "cpu/execution/driver.hpp"

namespace bnorm::impl::cpu {

[[gnu::hot]] void Driver::execute(Stream &stream, const Arguments &args) const {
    args.for_each_slice([&](const Arguments &slice) { run(Threads(stream), slice); });
}

[[gnu::hot]] void Driver::execute_directly(Part part, const Arguments &args) const {
    args.for_each_slice([&](const Arguments &slice) { run(Threads(part), slice); });
}

const char *Driver::why_not_directly(bool in_parts) const {
    if (!in_parts) return nullptr;
    if (request_.backward)
        return "parts is above 1; a backward pass cannot be cut into parts that never meet";
    if (request_.space.groups && request_.running_mean)
        return "parts is above 1; the running statistics of groups need all samples in one part";
    if (request_.data.workspace)
        return "parts is above 1; a pass that writes a workspace needs one part";
    for (const Operand &output : {request_.data.result, request_.recipe.operand_of(step_store)}) {
        if (output && output.layout->is_padded())
            return "parts is above 1; an output whose blocks are padded needs one part";
    }
    return nullptr;
}

}  // namespace bnorm::impl::cpu
