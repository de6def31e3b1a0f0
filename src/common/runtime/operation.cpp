#include "common/runtime/operation.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/names.hpp"

namespace bnorm::impl {

Operation::Operation(Engine &engine, const Attributes *attributes)
    : engine_(engine.shared_from_this()), attributes_(attributes ? *attributes : Attributes{}) {
    specs_.reserve(16);
    const Attributes &attr = attributes_;
    require_support(attr.accumulation_mode <= bnorm_accumulation_mode_any,
                    "attr has the accumulation mode ", name_of(attr.accumulation_mode),
                    "; it must be strict, relaxed or any");
    require_support(attr.stochastic_arguments.empty(),
                    "attr has stochastic rounding; no primitive takes that");
    require_support(!attr.fpmath_covers_integers || attr.fpmath_mode == bnorm_fpmath_mode_strict,
                    "attr applies the fpmath mode ", name_of(attr.fpmath_mode),
                    " to integers; no primitive takes that");
}

const MemoryDesc *Operation::argument(int id) const {
    for (const ArgumentSpec &spec : specs_) {
        if (spec.id == id) return spec.md;
    }
    return nullptr;
}

const MemoryDesc *Operation::descriptor(bnorm_query_t what, int index) const {
    return what == bnorm_query_exec_arg_md ? argument(index) : nullptr;
}

void Operation::accept_attributes(const char *operation, std::initializer_list<Extra> known) const {
    const Attributes &attr = attributes_;
    const auto unknown = [&](Extra extra) {
        return std::count(known.begin(), known.end(), extra) == 0;
    };
    const auto refuse = [&](Extra extra, bool is_set, const char *name) {
        require(!is_set || !unknown(extra), "attr has ", name, "; ", operation, " takes none");
    };
    const ParameterTypes &types = attr.parameter_types;
    refuse(Extra::reduced_axes, attr.reduced_axes.has_value(), "reduced axes");
    refuse(Extra::parameter_types, (types.scale_shift | types.stats | types.running_stats) != 0,
           "parameter types");
    refuse(Extra::epsilon, attr.epsilon.has_value(), "an epsilon");
    refuse(Extra::phase, attr.phase != bnorm_phase_all, "a phase");
    refuse(Extra::variance_mode, attr.variance_mode != bnorm_variance_two_step, "a variance mode");
    const auto decline = [&](Extra extra, bool is_set, const char *name) {
        require_support(!is_set || !unknown(extra), "attr has ", name, "; ", operation,
                        " takes none");
    };
    const auto check_quantities = [&](Extra extra, const Quantities &quantities, const char *name) {
        decline(extra, !quantities.empty(), name);
        for (const auto &[argument, quantity] : quantities) {
            require_support(argument == BNORM_ARG_SRC || argument == BNORM_ARG_DST, "attr has ",
                            name, " for the argument ", argument, "; only src and dst have them");
            require_support(!quantity.unsupported_form, "attr has ", name, " ",
                            quantity.unsupported_form, "; no primitive takes such");
        }
    };
    check_quantities(Extra::scales, attr.scales, "scales");
    check_quantities(Extra::zero_points, attr.zero_points, "zero points");
    decline(Extra::post_ops, !attr.post_ops.entries.empty(), "post-ops");
    decline(Extra::residual, attr.added.residual.ndims > 0, "a residual");
    decline(Extra::normalized_type, attr.normalized_type != bnorm_data_type_undef,
            "a normalized type");
    decline(Extra::row_scales, attr.has_row_scales, "row scales");
    decline(Extra::mask, attr.mask.ndims > 0, "a mask");
}

double Operation::settle_epsilon(float epsilon) const {
    require(epsilon >= 0, "epsilon is ", epsilon, "; it must be zero or positive");
    const double exact = attributes_.epsilon.value_or(epsilon);
    require(static_cast<float>(exact) == epsilon, "epsilon is ", epsilon, "; it must be attr's, ",
            exact, ", as a float");
    return exact;
}

ArgumentSpec &Operation::take(int id, Access access, Match match, const MemoryDesc &md) {
    // An execution learns the sizes of an open batch from src, before it checks any other tensor.
    const auto place = batch_ && id == BNORM_ARG_SRC ? specs_.begin() : specs_.end();
    ArgumentSpec &spec = *specs_.emplace(place, id, access, match, md, *engine_);
    if (is_for_attribute(id)) spec.slot = next_slot_++;
    require_support(spec.slot < argument_slots, "attr needs more than ", attribute_slots,
                    " operands and scales; that is the most that a primitive takes");
    if (batch_ && match == Match::tensor) batch_.admit(spec);
    return spec;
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
                    "; it may have no runtime sizes or strides here");
}

void require_writable(const MemoryDesc &md, const char *name) {
    require(!md.repeats_elements(), name, " is ", md, "; an output may not have a stride of 0");
}

void require_flags(unsigned flags, unsigned known, const char *operation) {
    require((flags & ~known) == 0, "flags is ", flags, "; ", operation, " has no flag ",
            flags & ~known);
}

int settle_axis(int axis, const char *name, const MemoryDesc &md) {
    require(axis >= -md.ndims && axis < md.ndims, name, " is ", axis, "; for dims ", md.sizes(),
            " it must be from ", -md.ndims, " to ", md.ndims - 1);
    return axis < 0 ? axis + md.ndims : axis;
}

bnorm_data_type_t parameter_type(bnorm_data_type_t type, const MemoryDesc &data) {
    if (type != bnorm_data_type_undef) return type;
    return data.type == bnorm_f64 ? bnorm_f64 : bnorm_f32;
}

}  // namespace bnorm::impl
