#include "primitives.hpp"

namespace bnorm::python {
namespace {

class Request {
public:
    Request(const Settings &settings, const Descriptors &arguments)
        : settings_(settings),
          arguments_(arguments),
          src_(first_of({BNORM_ARG_SRC})),
          parameter_type_(type_of({BNORM_ARG_SCALE, BNORM_ARG_SHIFT, BNORM_ARG_DIFF_SHIFT})),
          stats_type_(type_of({BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_INV_STD})),
          epsilon_(static_cast<float>(settings.epsilon)),
          flags_(flags()),
          attr_(attributes()) {}

    primitive_desc_base forward() const {
        const bool writes_stats = has({BNORM_ARG_VARIANCE, BNORM_ARG_INV_STD}) &&
                                  !(settings_.flags & bnorm_use_global_stats);
        const prop_kind pass = writes_stats || settings_.has_workspace
                                   ? prop_kind::forward_training
                                   : prop_kind::forward_inference;
        const memory::desc dst = first_of({BNORM_ARG_DST, BNORM_ARG_SRC});
        switch (settings_.operation) {
            case Operation::group:
                return group_normalization_forward::primitive_desc(
                    cpu(), pass, src_, dst, settings_.groups, epsilon_, flags_, attr_);
            case Operation::layer:
                return layer_normalization_forward::primitive_desc(
                    cpu(), pass, src_, dst, row_statistics(), parameter_type_, epsilon_, flags_,
                    attr_);
            default: return batch_forward(pass, dst);
        }
    }

    primitive_desc_base backward() const {
        const prop_kind pass = prop_kind::backward;
        const memory::desc diff_dst = first_of({BNORM_ARG_DIFF_DST});
        const memory::desc diff_src = first_of({BNORM_ARG_DIFF_SRC, BNORM_ARG_SRC});
        switch (settings_.operation) {
            case Operation::group:
                return group_normalization_backward::primitive_desc(cpu(), pass, diff_src, diff_dst,
                                                                    src_, settings_.groups,
                                                                    epsilon_, flags_, {}, attr_);
            case Operation::layer:
                return layer_normalization_backward::primitive_desc(
                    cpu(), pass, diff_src, diff_dst, src_, row_statistics(), parameter_type_,
                    parameter_type_, epsilon_, flags_, {}, attr_);
            default:
                // Without a hint, the pass computes the activation's input again.
                batch_normalization_forward::primitive_desc hint;
                if (settings_.has_workspace)
                    hint = batch_forward(prop_kind::forward_training, src_);
                return batch_normalization_backward::primitive_desc(
                    cpu(), pass, diff_src, diff_dst, src_, epsilon_, flags_, hint, attr_);
        }
    }

private:
    using Arguments = std::initializer_list<int>;

    // It is zero if the call has none of them.
    memory::desc first_of(Arguments candidates) const {
        for (const int argument : candidates) {
            if (const auto found = arguments_.find(argument); found != arguments_.end())
                return found->second;
        }
        return {};
    }

    bool has(Arguments candidates) const { return !first_of(candidates).is_zero(); }
    Type type_of(Arguments candidates) const { return first_of(candidates).get_data_type(); }
    bool is_reduced(int axis) const { return settings_.reduced_axes >> axis & 1; }

    normalization_flags flags() const {
        unsigned all = settings_.flags;
        if (has({BNORM_ARG_SCALE})) all |= bnorm_use_scale;
        if (has({BNORM_ARG_SHIFT, BNORM_ARG_DIFF_SHIFT})) all |= bnorm_use_shift;
        if (has({BNORM_ARG_SRC_1, BNORM_ARG_DIFF_SRC_1})) all |= bnorm_fuse_norm_add;
        if (has({BNORM_ARG_INV_STD})) all |= bnorm_use_inv_std;
        if (has({BNORM_ARG_RUNNING_MEAN, BNORM_ARG_RUNNING_VARIANCE}))
            all |= bnorm_update_running_stats;
        return static_cast<normalization_flags>(all);
    }

    primitive_attr attributes() const {
        primitive_attr attr;
        attr.set_scratchpad_mode(scratchpad_mode::user);
        std::vector<int> axes;
        for (int axis = 0; axis < src_.get_ndims(); ++axis) {
            if (is_reduced(axis)) axes.push_back(axis);
        }
        attr.set_reduced_axes(axes);
        attr.set_epsilon_f64(settings_.epsilon);
        attr.set_phase(static_cast<phase>(settings_.phase));
        if (settings_.operation != Operation::layer) {
            attr.set_parameter_types(parameter_type_, stats_type_,
                                     type_of({BNORM_ARG_RUNNING_MEAN, BNORM_ARG_RUNNING_VARIANCE}));
        }
        attr.set_residual(first_of({BNORM_ARG_RESIDUAL, BNORM_ARG_DIFF_SUM}),
                          first_of({BNORM_ARG_BIAS}),
                          first_of({BNORM_ARG_SUM, BNORM_ARG_DIFF_SUM}));
        attr.set_mask(first_of({BNORM_ARG_MASK}));
        attr.set_normalized_type(static_cast<Type>(settings_.normalized_type));
        if (has({BNORM_ARG_ROW_SCALES})) attr.set_row_scales(true, settings_.row_bound);
        if (has({BNORM_ARG_ATTR_SCALES | BNORM_ARG_DST})) attr.set_scales_mask(BNORM_ARG_DST, 0);
        if (const auto &[function, alpha, beta] = settings_.activation; function) {
            post_ops ops;
            ops.append_eltwise_f64(static_cast<algorithm>(function), alpha, beta);
            attr.set_post_ops(ops);
        }
        return attr;
    }

    // They are row-major, whatever the order of src.
    memory::desc row_statistics() const {
        if (stats_type_ == Type::undef) return {};
        memory::dims dims;
        for (int axis = 0; axis < src_.get_ndims(); ++axis) {
            if (!is_reduced(axis)) dims.push_back(src_.get_dims()[axis]);
        }
        return {dims.empty() ? memory::dims{1} : dims, stats_type_, memory::dims{}};
    }

    batch_normalization_forward::primitive_desc batch_forward(prop_kind pass,
                                                              const memory::desc &dst) const {
        return {cpu(), pass, src_, dst, epsilon_, flags_, attr_};
    }

    const Settings &settings_;
    const Descriptors &arguments_;
    memory::desc src_;
    Type parameter_type_;
    Type stats_type_;
    float epsilon_;
    normalization_flags flags_;
    primitive_attr attr_;
};

}  // namespace

primitive_desc_base describe_primitive(const Settings &settings, const Descriptors &arguments) {
    if (settings.operation == Operation::merge) {
        const memory::dims shards = arguments.at(BNORM_ARG_SHARD_MOMENTS).get_dims();
        return moments_merge::primitive_desc(cpu(), shards.front(), shards.back());
    }
    const Request request(settings, arguments);
    return arguments.count(BNORM_ARG_DIFF_DST) ? request.backward() : request.forward();
}

}  // namespace bnorm::python
