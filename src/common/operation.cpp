#include "common/operation.hpp"

#include "common/arguments.hpp"
#include "common/error.hpp"

namespace bnorm::impl {

Operation::Operation(Engine &engine, const Attributes *attributes)
    : engine_(engine.shared_from_this()), attributes_(attributes ? *attributes : Attributes{}) {
    parameters_.reserve(Arguments::capacity);
}

const MemoryDesc *Operation::argument(int id) const {
    for (const Parameter &parameter : parameters_) {
        if (parameter.id == id) return parameter.md;
    }
    return nullptr;
}

void Operation::take(int id, Parameter::Access access, Parameter::Match match, const MemoryDesc &md,
                     const Engine *owner) {
    parameters_.push_back({id, access, match, &md, owner ? owner : engine_.get()});
}

void require_layout(const MemoryDesc &md, const char *name) {
    require(md.kind == bnorm_blocked, name, " is ", md, "; it must have a layout");
}

void require_same_sizes(const MemoryDesc &md, const char *name, const MemoryDesc &src) {
    require(same_sizes(md, src), name, " is ", md, "; it must have the dims of src_desc, ",
            src.sizes());
}

void require_fixed_sizes(const MemoryDesc &md, const char *name) {
    require_support(!md.has_runtime_values(), name, " is ", md,
                    "; runtime sizes and strides are not supported");
}

void require_writable(const MemoryDesc &md, const char *name) {
    require(!md.repeats_elements(), name, " is ", md, "; an output may not have a stride of 0");
}

}  // namespace bnorm::impl
