/// @file
/// The primitives and their descriptors. It is a part of bnorm.hpp.

#ifndef BNORM_OPERATIONS_HPP
#define BNORM_OPERATIONS_HPP

#include "primitive_desc.hpp"

namespace bnorm {

/// A copy between layouts and types; see bnorm_reorder_primitive_desc_create().
struct reorder : public primitive {
    /// The validated request.
    struct primitive_desc : public primitive_desc_base {
        primitive_desc() = default;

        /// See bnorm_reorder_primitive_desc_create().
        primitive_desc(const engine &src_engine, const memory::desc &src_md,
                       const engine &dst_engine, const memory::desc &dst_md,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false) {
            create(allow_empty, bnorm_reorder_primitive_desc_create, src_md.get(), src_engine.get(),
                   dst_md.get(), dst_engine.get(), attr.get(true));
        }

        /// Takes the descriptors and engines from two memories.
        primitive_desc(const memory &src, const memory &dst,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false)
            : primitive_desc(src.get_engine(), src.get_desc(), dst.get_engine(), dst.get_desc(),
                             attr, allow_empty) {}

        /// Copies a C descriptor, which stays the caller's.
        primitive_desc(bnorm_primitive_desc_t pd) {
            copy_from(pd, kind::reorder, prop_kind::undef, prop_kind::undef);
        }

        /// The engine of src, borrowed.
        engine get_src_engine() const { return query_engine(query::reorder_src_engine); }
        /// The engine of dst, borrowed.
        engine get_dst_engine() const { return query_engine(query::reorder_dst_engine); }
    };

    reorder() = default;
    /// See bnorm_primitive_create().
    reorder(const primitive_desc &pd) : primitive(pd.get()) {}
    /// See bnorm_primitive_create_from_cache_blob().
    reorder(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd.get(), cache_blob) {}
    /// Takes the descriptors and engines from two memories.
    reorder(const memory &src, const memory &dst, const primitive_attr &attr = primitive_attr())
        : reorder(primitive_desc(src, dst, attr)) {}

    using primitive::execute;

    /// Copies `src` to `dst`.
    void execute(const stream &astream, const memory &src, const memory &dst) const {
        const bnorm_exec_arg_t args[] = {{BNORM_ARG_FROM, src.get()}, {BNORM_ARG_TO, dst.get()}};
        detail::check(bnorm_primitive_execute(get(), astream.get(), 2, args));
    }
};

/// What the descriptors of every normalization can be asked. weights_desc() describes both scale
/// and shift.
struct normalization_primitive_desc_base : public primitive_desc {
    /// Describes #BNORM_ARG_MEAN.
    memory::desc mean_desc() const { return arg_desc(BNORM_ARG_MEAN); }
    /// Describes #BNORM_ARG_VARIANCE.
    memory::desc variance_desc() const { return arg_desc(BNORM_ARG_VARIANCE); }
    /// The flags that it was created with.
    normalization_flags get_flags() const {
        return primitive_desc::get_flags<normalization_flags>();
    }
};

/// The answer of a `check_support` call: true if supported. Not in oneDNN.
struct support {
    bnorm::status status;  ///< What creating the descriptor would give.
    std::string reason;    ///< Empty if supported.

    /// Records the outcome of the C call that has just returned.
    explicit support(bnorm_status_t outcome)
        : status(static_cast<bnorm::status>(outcome)),
          reason(outcome == bnorm_success ? "" : bnorm_get_last_error()) {}

    /// Whether the problem is supported.
    explicit operator bool() const { return status == bnorm::status::success; }
};

/// Batch normalization, forward. See bnorm_batch_normalization_forward_primitive_desc_create().
struct batch_normalization_forward : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

        /// See bnorm_batch_normalization_forward_primitive_desc_create().
        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &src_md,
                       const memory::desc &dst_md, float epsilon, normalization_flags flags,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false) {
            create(allow_empty, bnorm_batch_normalization_forward_primitive_desc_create,
                   aengine.get(), convert_to_c(pass), src_md.get(), dst_md.get(), epsilon,
                   static_cast<unsigned>(flags), attr.get(true));
        }

        /// Copies a C descriptor, which stays the caller's.
        primitive_desc(bnorm_primitive_desc_t pd) {
            copy_from(pd, kind::batch_normalization, prop_kind::forward_training,
                      prop_kind::forward_inference);
        }
    };

    /// Tells whether a descriptor could be made from these arguments, and if not, why.
    static support check_support(const engine &aengine, prop_kind pass, const memory::desc &src_md,
                                 const memory::desc &dst_md, float epsilon,
                                 normalization_flags flags,
                                 const primitive_attr &attr = primitive_attr(nullptr)) {
        return support(bnorm_batch_normalization_forward_check_support(
            aengine.get(true), convert_to_c(pass), src_md.get(true), dst_md.get(true), epsilon,
            static_cast<unsigned>(flags), attr.get(true)));
    }

    batch_normalization_forward() = default;
    /// See bnorm_primitive_create().
    batch_normalization_forward(const primitive_desc &pd) : primitive(pd) {}
    /// See bnorm_primitive_create_from_cache_blob().
    batch_normalization_forward(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// The gradients of a batch normalization. See
/// bnorm_batch_normalization_backward_primitive_desc_create(). The hint may be empty unless a flag
/// needs a workspace.
struct batch_normalization_backward : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

        /// See bnorm_batch_normalization_backward_primitive_desc_create().
        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &diff_src_md,
                       const memory::desc &diff_dst_md, const memory::desc &src_md, float epsilon,
                       normalization_flags flags,
                       const batch_normalization_forward::primitive_desc &hint_fwd_pd,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false) {
            create(allow_empty, bnorm_batch_normalization_backward_primitive_desc_create,
                   aengine.get(), convert_to_c(pass), diff_src_md.get(), diff_dst_md.get(),
                   src_md.get(), epsilon, static_cast<unsigned>(flags), hint_fwd_pd.get(true),
                   attr.get(true));
        }

        /// Copies a C descriptor, which stays the caller's.
        primitive_desc(bnorm_primitive_desc_t pd) {
            copy_from(pd, kind::batch_normalization, prop_kind::backward, prop_kind::backward_data);
        }
    };

    /// Tells whether a descriptor could be made from these arguments, and if not, why.
    static support check_support(const engine &aengine, prop_kind pass,
                                 const memory::desc &diff_src_md, const memory::desc &diff_dst_md,
                                 const memory::desc &src_md, float epsilon,
                                 normalization_flags flags,
                                 const batch_normalization_forward::primitive_desc &hint_fwd_pd,
                                 const primitive_attr &attr = primitive_attr(nullptr)) {
        return support(bnorm_batch_normalization_backward_check_support(
            aengine.get(true), convert_to_c(pass), diff_src_md.get(true), diff_dst_md.get(true),
            src_md.get(true), epsilon, static_cast<unsigned>(flags), hint_fwd_pd.get(true),
            attr.get(true)));
    }

    batch_normalization_backward() = default;
    /// See bnorm_primitive_create().
    batch_normalization_backward(const primitive_desc &pd) : primitive(pd) {}
    /// See bnorm_primitive_create_from_cache_blob().
    batch_normalization_backward(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// Joins the statistics of a batch's shards. See bnorm_moments_merge_primitive_desc_create(). Not
/// in oneDNN.
struct moments_merge : public primitive {
    /// The validated request.
    struct primitive_desc : public bnorm::primitive_desc {
        primitive_desc() = default;

        /// See bnorm_moments_merge_primitive_desc_create().
        primitive_desc(const engine &aengine, memory::dim shards, memory::dim channels,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false) {
            create(allow_empty, bnorm_moments_merge_primitive_desc_create, aengine.get(), shards,
                   channels, attr.get(true));
        }
    };

    moments_merge() = default;
    /// See bnorm_primitive_create().
    moments_merge(const primitive_desc &pd) : primitive(pd) {}
    /// See bnorm_primitive_create_from_cache_blob().
    moments_merge(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// Moves a batch normalization into the layer before it. See bnorm_folding_primitive_desc_create().
/// Not in oneDNN.
struct folding : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

        /// See bnorm_folding_primitive_desc_create().
        primitive_desc(const engine &aengine, const memory::desc &weights_md,
                       memory::data_type bias_type, int channel_axis, int group_axis,
                       memory::dim groups, float epsilon, normalization_flags flags,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false) {
            create(allow_empty, bnorm_folding_primitive_desc_create, aengine.get(),
                   weights_md.get(), memory::convert_to_c(bias_type), channel_axis, group_axis,
                   groups, epsilon, static_cast<unsigned>(flags), attr.get(true));
        }
    };

    folding() = default;
    /// See bnorm_primitive_create().
    folding(const primitive_desc &pd) : primitive(pd) {}
    /// See bnorm_primitive_create_from_cache_blob().
    folding(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// Layer or RMS normalization, forward. See
/// bnorm_layer_normalization_forward_primitive_desc_create_v2(). The descriptor of the statistics
/// and the type of scale and shift may each be left out.
struct layer_normalization_forward : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

        /// See bnorm_layer_normalization_forward_primitive_desc_create_v2().
        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &src_md,
                       const memory::desc &dst_md, const memory::desc &stat_md,
                       memory::data_type scale_shift_type, float epsilon, normalization_flags flags,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false) {
            create(allow_empty, bnorm_layer_normalization_forward_primitive_desc_create_v2,
                   aengine.get(), convert_to_c(pass), src_md.get(), dst_md.get(), stat_md.get(),
                   memory::convert_to_c(scale_shift_type), epsilon, static_cast<unsigned>(flags),
                   attr.get(true));
        }

        /// With the default type of scale and shift.
        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &src_md,
                       const memory::desc &dst_md, const memory::desc &stat_md, float epsilon,
                       normalization_flags flags, const primitive_attr &attr = default_attr(),
                       bool allow_empty = false)
            : primitive_desc(aengine, pass, src_md, dst_md, stat_md, memory::data_type::undef,
                             epsilon, flags, attr, allow_empty) {}

        /// With the default descriptor of the statistics.
        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &src_md,
                       const memory::desc &dst_md, memory::data_type scale_shift_type,
                       float epsilon, normalization_flags flags,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false)
            : primitive_desc(aengine, pass, src_md, dst_md, memory::desc(), scale_shift_type,
                             epsilon, flags, attr, allow_empty) {}

        /// With the defaults for the statistics, scale and shift.
        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &src_md,
                       const memory::desc &dst_md, float epsilon, normalization_flags flags,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false)
            : primitive_desc(aengine, pass, src_md, dst_md, memory::desc(), epsilon, flags, attr,
                             allow_empty) {}

        /// Copies a C descriptor, which stays the caller's.
        primitive_desc(bnorm_primitive_desc_t pd) {
            copy_from(pd, kind::layer_normalization, prop_kind::forward_training,
                      prop_kind::forward_inference);
        }
    };

    layer_normalization_forward() = default;
    /// See bnorm_primitive_create().
    layer_normalization_forward(const primitive_desc &pd) : primitive(pd) {}
    /// See bnorm_primitive_create_from_cache_blob().
    layer_normalization_forward(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// The gradients of a layer or RMS normalization. See
/// bnorm_layer_normalization_backward_primitive_desc_create_v2(). The descriptor of the statistics
/// and the two types may each be left out, and the hint may be empty.
struct layer_normalization_backward : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

        /// See bnorm_layer_normalization_backward_primitive_desc_create_v2().
        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &diff_src_md,
                       const memory::desc &diff_dst_md, const memory::desc &src_md,
                       const memory::desc &stat_md, memory::data_type diff_scale_shift_type,
                       memory::data_type scale_shift_type, float epsilon, normalization_flags flags,
                       const layer_normalization_forward::primitive_desc &hint_fwd_pd,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false) {
            create(allow_empty, bnorm_layer_normalization_backward_primitive_desc_create_v2,
                   aengine.get(), convert_to_c(pass), diff_src_md.get(), diff_dst_md.get(),
                   src_md.get(), stat_md.get(), memory::convert_to_c(diff_scale_shift_type),
                   memory::convert_to_c(scale_shift_type), epsilon, static_cast<unsigned>(flags),
                   hint_fwd_pd.get(true), attr.get(true));
        }

        /// With the default types of scale and shift, and of their gradients.
        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &diff_src_md,
                       const memory::desc &diff_dst_md, const memory::desc &src_md,
                       const memory::desc &stat_md, float epsilon, normalization_flags flags,
                       const layer_normalization_forward::primitive_desc &hint_fwd_pd,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false)
            : primitive_desc(aengine, pass, diff_src_md, diff_dst_md, src_md, stat_md,
                             memory::data_type::undef, memory::data_type::undef, epsilon, flags,
                             hint_fwd_pd, attr, allow_empty) {}

        /// With the default descriptor of the statistics.
        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &diff_src_md,
                       const memory::desc &diff_dst_md, const memory::desc &src_md,
                       memory::data_type diff_scale_shift_type, memory::data_type scale_shift_type,
                       float epsilon, normalization_flags flags,
                       const layer_normalization_forward::primitive_desc &hint_fwd_pd,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false)
            : primitive_desc(aengine, pass, diff_src_md, diff_dst_md, src_md, memory::desc(),
                             diff_scale_shift_type, scale_shift_type, epsilon, flags, hint_fwd_pd,
                             attr, allow_empty) {}

        /// With the defaults for the statistics, scale, shift and their gradients.
        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &diff_src_md,
                       const memory::desc &diff_dst_md, const memory::desc &src_md, float epsilon,
                       normalization_flags flags,
                       const layer_normalization_forward::primitive_desc &hint_fwd_pd,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false)
            : primitive_desc(aengine, pass, diff_src_md, diff_dst_md, src_md, memory::desc(),
                             epsilon, flags, hint_fwd_pd, attr, allow_empty) {}

        /// Copies a C descriptor, which stays the caller's.
        primitive_desc(bnorm_primitive_desc_t pd) {
            copy_from(pd, kind::layer_normalization, prop_kind::backward, prop_kind::backward_data);
        }
    };

    layer_normalization_backward() = default;
    /// See bnorm_primitive_create().
    layer_normalization_backward(const primitive_desc &pd) : primitive(pd) {}
    /// See bnorm_primitive_create_from_cache_blob().
    layer_normalization_backward(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// Group or instance normalization, forward. See
/// bnorm_group_normalization_forward_primitive_desc_create().
struct group_normalization_forward : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

        /// See bnorm_group_normalization_forward_primitive_desc_create().
        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &src_md,
                       const memory::desc &dst_md, memory::dim groups, float epsilon,
                       normalization_flags flags, const primitive_attr &attr = default_attr(),
                       bool allow_empty = false) {
            create(allow_empty, bnorm_group_normalization_forward_primitive_desc_create,
                   aengine.get(), convert_to_c(pass), src_md.get(), dst_md.get(), groups, epsilon,
                   static_cast<unsigned>(flags), attr.get(true));
        }

        /// Copies a C descriptor, which stays the caller's.
        primitive_desc(bnorm_primitive_desc_t pd) {
            copy_from(pd, kind::group_normalization, prop_kind::forward_training,
                      prop_kind::forward_inference);
        }
    };

    group_normalization_forward() = default;
    /// See bnorm_primitive_create().
    group_normalization_forward(const primitive_desc &pd) : primitive(pd) {}
    /// See bnorm_primitive_create_from_cache_blob().
    group_normalization_forward(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// The gradients of a group or instance normalization. See
/// bnorm_group_normalization_backward_primitive_desc_create(). The hint may be empty.
struct group_normalization_backward : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

        /// See bnorm_group_normalization_backward_primitive_desc_create().
        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &diff_src_md,
                       const memory::desc &diff_dst_md, const memory::desc &src_md,
                       memory::dim groups, float epsilon, normalization_flags flags,
                       const group_normalization_forward::primitive_desc &hint_fwd_pd,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false) {
            create(allow_empty, bnorm_group_normalization_backward_primitive_desc_create,
                   aengine.get(), convert_to_c(pass), diff_src_md.get(), diff_dst_md.get(),
                   src_md.get(), groups, epsilon, static_cast<unsigned>(flags),
                   hint_fwd_pd.get(true), attr.get(true));
        }

        /// Copies a C descriptor, which stays the caller's.
        primitive_desc(bnorm_primitive_desc_t pd) {
            copy_from(pd, kind::group_normalization, prop_kind::backward, prop_kind::backward_data);
        }
    };

    group_normalization_backward() = default;
    /// See bnorm_primitive_create().
    group_normalization_backward(const primitive_desc &pd) : primitive(pd) {}
    /// See bnorm_primitive_create_from_cache_blob().
    group_normalization_backward(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

}  // namespace bnorm

#endif
