/// @file
/// The C++ API: ownership and exceptions over the C API, with the names of oneDNN 3.x.
///
/// Objects are shared handles: a copy refers to the same thing. A failure throws bnorm::error; a
/// call that takes `allow_empty` can give an empty object instead. bnorm.h has each call's rules.

#ifndef BNORM_HPP
#define BNORM_HPP

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <limits>
#include <memory>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include "bnorm.h"

namespace bnorm {

/// What a failed call throws.
struct error : public std::exception {
    bnorm_status_t status;
    const char *message = nullptr;  ///< The same text as what().

    error(bnorm_status_t astatus, const std::string &text)
        : status(astatus), text_(std::make_shared<const std::string>(text)) {
        message = text_->c_str();
    }

    const char *what() const noexcept override { return message; }

    /// Throws if a C call failed, with `context` in front of the library's reason.
    static void wrap_c_api(bnorm_status_t status, const char *context) {
        if (status != bnorm_success) {
            throw error(status, std::string(context) + ": " + bnorm_get_last_error());
        }
    }

private:
    std::shared_ptr<const std::string> text_;  // Shared, so that copying an error cannot throw.
};

/// @cond INTERNAL
namespace detail {

inline void check(bnorm_status_t status) {
    if (status != bnorm_success) throw error(status, bnorm_get_last_error());
}

inline void require(bool condition, const char *message) {
    if (!condition) throw error(bnorm_invalid_arguments, message);
}

/// Calls a C function that answers through its last parameter.
template <typename Result, typename Function, typename... Args>
Result ask(Function function, Args... args) {
    Result result{};
    check(function(args..., &result));
    return result;
}

inline void destroy(bnorm_engine_t handle) { bnorm_engine_destroy(handle); }
inline void destroy(bnorm_stream_t handle) { bnorm_stream_destroy(handle); }
inline void destroy(bnorm_memory_desc_t handle) { bnorm_memory_desc_destroy(handle); }
inline void destroy(bnorm_memory_t handle) { bnorm_memory_destroy(handle); }
inline void destroy(bnorm_post_ops_t handle) { bnorm_post_ops_destroy(handle); }
inline void destroy(bnorm_primitive_attr_t handle) { bnorm_primitive_attr_destroy(handle); }
inline void destroy(bnorm_primitive_desc_t handle) { bnorm_primitive_desc_destroy(handle); }
inline void destroy(bnorm_primitive_t handle) { bnorm_primitive_destroy(handle); }

template <typename T>
struct is_flag_set : std::false_type {};

template <typename T>
using flag_set = typename std::enable_if<is_flag_set<T>::value, T>::type;

}  // namespace detail
/// @endcond

/// A counted reference to a C handle.
template <typename T>
struct handle {
    /// An empty handle.
    handle() = default;

    /// Takes over a C handle, or only borrows it if `weak`.
    explicit handle(T c_handle, bool weak = false) { reset(c_handle, weak); }

    /// Lets go of the current C handle and takes over or borrows another.
    void reset(T c_handle, bool weak = false) {
        object_.reset(c_handle, [weak](T owned) {
            if (!weak) detail::destroy(owned);
        });
    }

    /// The C handle. An empty object throws unless `allow_empty`.
    T get(bool allow_empty = false) const {
        detail::require(allow_empty || object_, "the object is empty");
        return object_.get();
    }

    /// The C handle or null; whether there is one; whether two objects share theirs.
    explicit operator T() const { return get(true); }
    explicit operator bool() const { return get(true) != nullptr; }
    bool operator==(const handle &other) const { return object_ == other.object_; }
    bool operator!=(const handle &other) const { return object_ != other.object_; }

protected:
    /// Takes over the handle that a C function makes through its first parameter.
    template <typename Function, typename... Args>
    void create(bool allow_empty, Function function, Args... args) {
        T created = nullptr;
        const bnorm_status_t status = function(&created, args...);
        if (!allow_empty) detail::check(status);
        reset(created);
    }

private:
    std::shared_ptr<typename std::remove_pointer<T>::type> object_;
};

/// See #bnorm_status_t.
enum class status {
    success = bnorm_success,
    out_of_memory = bnorm_out_of_memory,
    invalid_arguments = bnorm_invalid_arguments,
    unimplemented = bnorm_unimplemented,
    last_impl_reached = bnorm_last_impl_reached,
    runtime_error = bnorm_runtime_error,
    not_required = bnorm_not_required,
};

/// See #bnorm_prop_kind_t.
enum class prop_kind {
    undef = bnorm_prop_kind_undef,
    forward_training = bnorm_forward_training,
    forward_inference = bnorm_forward_inference,
    forward = bnorm_forward,
    backward = bnorm_backward,
    backward_data = bnorm_backward_data,
    backward_weights = bnorm_backward_weights,
    backward_bias = bnorm_backward_bias,
};

/// See #bnorm_alg_kind_t.
enum class algorithm {
    undef = bnorm_alg_kind_undef,
    eltwise_relu = bnorm_eltwise_relu,
    eltwise_tanh = bnorm_eltwise_tanh,
    eltwise_elu = bnorm_eltwise_elu,
    eltwise_square = bnorm_eltwise_square,
    eltwise_abs = bnorm_eltwise_abs,
    eltwise_sqrt = bnorm_eltwise_sqrt,
    eltwise_linear = bnorm_eltwise_linear,
    eltwise_soft_relu = bnorm_eltwise_soft_relu,
    eltwise_hardsigmoid = bnorm_eltwise_hardsigmoid,
    eltwise_logistic = bnorm_eltwise_logistic,
    eltwise_exp = bnorm_eltwise_exp,
    eltwise_gelu_tanh = bnorm_eltwise_gelu_tanh,
    eltwise_swish = bnorm_eltwise_swish,
    eltwise_log = bnorm_eltwise_log,
    eltwise_clip = bnorm_eltwise_clip,
    eltwise_clip_v2 = bnorm_eltwise_clip_v2,
    eltwise_pow = bnorm_eltwise_pow,
    eltwise_gelu_erf = bnorm_eltwise_gelu_erf,
    eltwise_round = bnorm_eltwise_round,
    eltwise_mish = bnorm_eltwise_mish,
    eltwise_hardswish = bnorm_eltwise_hardswish,
    eltwise_relu_use_dst_for_bwd = bnorm_eltwise_relu_use_dst_for_bwd,
    eltwise_tanh_use_dst_for_bwd = bnorm_eltwise_tanh_use_dst_for_bwd,
    eltwise_elu_use_dst_for_bwd = bnorm_eltwise_elu_use_dst_for_bwd,
    eltwise_sqrt_use_dst_for_bwd = bnorm_eltwise_sqrt_use_dst_for_bwd,
    eltwise_logistic_use_dst_for_bwd = bnorm_eltwise_logistic_use_dst_for_bwd,
    eltwise_exp_use_dst_for_bwd = bnorm_eltwise_exp_use_dst_for_bwd,
    eltwise_clip_v2_use_dst_for_bwd = bnorm_eltwise_clip_v2_use_dst_for_bwd,
    binary_add = bnorm_binary_add,
    binary_mul = bnorm_binary_mul,
    binary_max = bnorm_binary_max,
    binary_min = bnorm_binary_min,
    binary_div = bnorm_binary_div,
    binary_sub = bnorm_binary_sub,
    binary_ge = bnorm_binary_ge,
    binary_gt = bnorm_binary_gt,
    binary_le = bnorm_binary_le,
    binary_lt = bnorm_binary_lt,
    binary_eq = bnorm_binary_eq,
    binary_ne = bnorm_binary_ne,
    binary_select = bnorm_binary_select,
};

/// See #bnorm_normalization_flags_t.
enum class normalization_flags : unsigned {
    none = bnorm_normalization_flags_none,
    use_global_stats = bnorm_use_global_stats,
    use_scale = bnorm_use_scale,
    use_shift = bnorm_use_shift,
    fuse_norm_relu = bnorm_fuse_norm_relu,
    fuse_norm_add_relu = bnorm_fuse_norm_add_relu,
    rms_norm = bnorm_rms_norm,
    fuse_norm_add = bnorm_fuse_norm_add,
    use_inv_std = bnorm_use_inv_std,
    update_running_stats = bnorm_update_running_stats,
    unbiased_running_variance = bnorm_unbiased_running_variance,
    keep_running_stats_finite = bnorm_keep_running_stats_finite,
    add_one_to_scale = bnorm_add_one_to_scale,
    use_unrounded_sum = bnorm_use_unrounded_sum,
};

/// See #bnorm_phase_t.
enum class phase {
    all = bnorm_phase_all,
    reduce = bnorm_phase_reduce,
    apply = bnorm_phase_apply,
};

/// See #bnorm_variance_mode_t.
enum class variance_mode {
    two_step = bnorm_variance_two_step,
    one_step = bnorm_variance_one_step,
};

/// See #bnorm_scratchpad_mode_t.
enum class scratchpad_mode {
    library = bnorm_scratchpad_mode_library,
    user = bnorm_scratchpad_mode_user,
};

/// See #bnorm_fpmath_mode_t.
enum class fpmath_mode {
    strict = bnorm_fpmath_mode_strict,
    bf16 = bnorm_fpmath_mode_bf16,
    f16 = bnorm_fpmath_mode_f16,
    any = bnorm_fpmath_mode_any,
    tf32 = bnorm_fpmath_mode_tf32,
};

/// See #bnorm_query_t.
enum class query {
    undef = bnorm_query_undef,
    engine = bnorm_query_engine,
    primitive_kind = bnorm_query_primitive_kind,
    num_of_inputs_s32 = bnorm_query_num_of_inputs_s32,
    num_of_outputs_s32 = bnorm_query_num_of_outputs_s32,
    memory_consumption_s64 = bnorm_query_memory_consumption_s64,
    scratchpad_engine = bnorm_query_scratchpad_engine,
    impl_info_str = bnorm_query_impl_info_str,
    reorder_src_engine = bnorm_query_reorder_src_engine,
    reorder_dst_engine = bnorm_query_reorder_dst_engine,
    prop_kind = bnorm_query_prop_kind,
    cache_blob_id_size_s64 = bnorm_query_cache_blob_id_size_s64,
    cache_blob_id = bnorm_query_cache_blob_id,
    epsilon_f32 = bnorm_query_epsilon_f32,
    flags = bnorm_query_flags,
    group_size_s64 = bnorm_query_group_size_s64,
    epsilon_f64 = bnorm_query_epsilon_f64,
    src_md = bnorm_query_src_md,
    diff_src_md = bnorm_query_diff_src_md,
    weights_md = bnorm_query_weights_md,
    diff_weights_md = bnorm_query_diff_weights_md,
    dst_md = bnorm_query_dst_md,
    diff_dst_md = bnorm_query_diff_dst_md,
    workspace_md = bnorm_query_workspace_md,
    scratchpad_md = bnorm_query_scratchpad_md,
    exec_arg_md = bnorm_query_exec_arg_md,
    strides = bnorm_query_strides,
    ndims_s32 = bnorm_query_ndims_s32,
    dims = bnorm_query_dims,
    data_type = bnorm_query_data_type,
    submemory_offset_s64 = bnorm_query_submemory_offset_s64,
    padded_dims = bnorm_query_padded_dims,
    padded_offsets = bnorm_query_padded_offsets,
    format_kind = bnorm_query_format_kind,
    inner_nblks_s32 = bnorm_query_inner_nblks_s32,
    inner_blks = bnorm_query_inner_blks,
    inner_idxs = bnorm_query_inner_idxs,
    num_handles_s32 = bnorm_query_num_handles_s32,
};

/// See #bnorm_cpu_isa_t.
enum class cpu_isa {
    isa_default = bnorm_cpu_isa_default,
    sse41 = bnorm_cpu_isa_sse41,
    avx = bnorm_cpu_isa_avx,
    avx2 = bnorm_cpu_isa_avx2,
    avx2_vnni = bnorm_cpu_isa_avx2_vnni,
    avx2_vnni_2 = bnorm_cpu_isa_avx2_vnni_2,
    avx512_core = bnorm_cpu_isa_avx512_core,
    avx512_core_vnni = bnorm_cpu_isa_avx512_core_vnni,
    avx512_core_bf16 = bnorm_cpu_isa_avx512_core_bf16,
    avx10_1_512 = bnorm_cpu_isa_avx10_1_512,
    avx512_core_fp16 = bnorm_cpu_isa_avx512_core_fp16,
    avx10_1_512_amx = bnorm_cpu_isa_avx10_1_512_amx,
    avx512_core_amx = bnorm_cpu_isa_avx512_core_amx,
};

/// @name The C value of a C++ enumerator
/// @{
inline bnorm_prop_kind_t convert_to_c(prop_kind v) { return static_cast<bnorm_prop_kind_t>(v); }
inline bnorm_alg_kind_t convert_to_c(algorithm v) { return static_cast<bnorm_alg_kind_t>(v); }
inline bnorm_query_t convert_to_c(query v) { return static_cast<bnorm_query_t>(v); }
inline bnorm_normalization_flags_t convert_to_c(normalization_flags v) {
    return static_cast<bnorm_normalization_flags_t>(v);
}
inline bnorm_scratchpad_mode_t convert_to_c(scratchpad_mode v) {
    return static_cast<bnorm_scratchpad_mode_t>(v);
}
inline bnorm_fpmath_mode_t convert_to_c(fpmath_mode v) {
    return static_cast<bnorm_fpmath_mode_t>(v);
}
/// @}

/// A device that runs primitives.
struct engine : public handle<bnorm_engine_t> {
    /// See #bnorm_engine_kind_t.
    enum class kind { any = bnorm_any_engine, cpu = bnorm_cpu, gpu = bnorm_gpu };

    using handle::handle;
    engine() = default;

    /// Opens engine number `index` of a kind.
    engine(kind akind, size_t index) {
        create(false, bnorm_engine_create, static_cast<bnorm_engine_kind_t>(akind), index);
    }

    /// Counts the engines of a kind.
    static size_t get_count(kind akind) {
        return bnorm_engine_get_count(static_cast<bnorm_engine_kind_t>(akind));
    }

    /// CPU or GPU.
    kind get_kind() const {
        return static_cast<kind>(detail::ask<bnorm_engine_kind_t>(bnorm_engine_get_kind, get()));
    }
};

/// The C value of an engine kind.
inline bnorm_engine_kind_t convert_to_c(engine::kind v) {
    return static_cast<bnorm_engine_kind_t>(v);
}

/// A queue of executions on an engine.
struct stream : public handle<bnorm_stream_t> {
    /// See #bnorm_stream_flags_t.
    enum class flags : unsigned {
        in_order = bnorm_stream_in_order,
        out_of_order = bnorm_stream_out_of_order,
        default_flags = bnorm_stream_default_flags,
    };

    using handle::handle;
    stream() = default;

    /// See bnorm_stream_create().
    explicit stream(const engine &aengine, flags aflags = flags::default_flags) {
        create(false, bnorm_stream_create, aengine.get(), static_cast<unsigned>(aflags));
    }

    /// See bnorm_stream_create_with_threadpool(). Not in oneDNN.
    static stream with_threadpool(const engine &aengine, const bnorm_threadpool_t &threadpool) {
        stream created;
        created.create(false, bnorm_stream_create_with_threadpool, aengine.get(), &threadpool);
        return created;
    }

    /// Borrowed: it lives at least as long as this object.
    engine get_engine() const {
        return engine(detail::ask<bnorm_engine_t>(bnorm_stream_get_engine, get()), true);
    }

    /// Returns once everything executed on the stream has finished.
    stream &wait() {
        detail::check(bnorm_stream_wait(get()));
        return *this;
    }
};

/// @cond INTERNAL
namespace detail {
template <>
struct is_flag_set<normalization_flags> : std::true_type {};
template <>
struct is_flag_set<stream::flags> : std::true_type {};
}  // namespace detail
/// @endcond

/// @name Bit operations on normalization_flags and stream::flags
/// @{
template <typename T>
constexpr detail::flag_set<T> operator|(T a, T b) {
    return static_cast<T>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
template <typename T>
constexpr detail::flag_set<T> operator&(T a, T b) {
    return static_cast<T>(static_cast<unsigned>(a) & static_cast<unsigned>(b));
}
template <typename T>
constexpr detail::flag_set<T> operator^(T a, T b) {
    return static_cast<T>(static_cast<unsigned>(a) ^ static_cast<unsigned>(b));
}
template <typename T>
constexpr detail::flag_set<T> operator~(T a) {
    return static_cast<T>(~static_cast<unsigned>(a));
}
template <typename T>
detail::flag_set<T> &operator|=(T &a, T b) {
    return a = a | b;
}
template <typename T>
detail::flag_set<T> &operator&=(T &a, T b) {
    return a = a & b;
}
template <typename T>
detail::flag_set<T> &operator^=(T &a, T b) {
    return a = a ^ b;
}
/// @}

/// A tensor: a descriptor and a buffer on an engine.
struct memory : public handle<bnorm_memory_t> {
    /// A size, stride or offset in elements, and one of them for each axis.
    using dim = bnorm_dim_t;
    using dims = std::vector<dim>;

    /// See #bnorm_data_type_t.
    enum class data_type {
        undef = bnorm_data_type_undef,
        f16 = bnorm_f16,
        bf16 = bnorm_bf16,
        f32 = bnorm_f32,
        s32 = bnorm_s32,
        s8 = bnorm_s8,
        u8 = bnorm_u8,
        f64 = bnorm_f64,
        f8_e5m2 = bnorm_f8_e5m2,
        f8_e4m3 = bnorm_f8_e4m3,
    };

    /// See #bnorm_format_kind_t.
    enum class format_kind {
        undef = bnorm_format_kind_undef,
        any = bnorm_format_kind_any,
        blocked = bnorm_blocked,
        opaque = bnorm_format_kind_opaque,
    };

    /// See #bnorm_format_tag_t.
    enum class format_tag {
        undef = bnorm_format_tag_undef,
        any = bnorm_format_tag_any,
        a = bnorm_a,
        ab = bnorm_ab,
        abc = bnorm_abc,
        abcd = bnorm_abcd,
        abcde = bnorm_abcde,
        abcdef = bnorm_abcdef,
        abcdefg = bnorm_abcdefg,
        abcdefgh = bnorm_abcdefgh,
        abcdefghi = bnorm_abcdefghi,
        abcdefghij = bnorm_abcdefghij,
        abcdefghijk = bnorm_abcdefghijk,
        abcdefghijkl = bnorm_abcdefghijkl,
        ba = bnorm_ba,
        acb = bnorm_acb,
        bac = bnorm_bac,
        bca = bnorm_bca,
        cab = bnorm_cab,
        cba = bnorm_cba,
        abdc = bnorm_abdc,
        acbd = bnorm_acbd,
        acdb = bnorm_acdb,
        adbc = bnorm_adbc,
        adcb = bnorm_adcb,
        bacd = bnorm_bacd,
        bcda = bnorm_bcda,
        cdab = bnorm_cdab,
        cdba = bnorm_cdba,
        dcab = bnorm_dcab,
        abced = bnorm_abced,
        abdec = bnorm_abdec,
        acbde = bnorm_acbde,
        acdeb = bnorm_acdeb,
        adecb = bnorm_adecb,
        bacde = bnorm_bacde,
        bcdea = bnorm_bcdea,
        cdeab = bnorm_cdeab,
        cdeba = bnorm_cdeba,
        decab = bnorm_decab,
        abcdfe = bnorm_abcdfe,
        abdefc = bnorm_abdefc,
        abdfce = bnorm_abdfce,
        acbdef = bnorm_acbdef,
        adefcb = bnorm_adefcb,
        defcab = bnorm_defcab,
        aBc4b = bnorm_aBc4b,
        aBc8b = bnorm_aBc8b,
        aBc16b = bnorm_aBc16b,
        aBc32b = bnorm_aBc32b,
        aBcd4b = bnorm_aBcd4b,
        aBcd8b = bnorm_aBcd8b,
        aBcd16b = bnorm_aBcd16b,
        aBcd32b = bnorm_aBcd32b,
        aBcde4b = bnorm_aBcde4b,
        aBcde8b = bnorm_aBcde8b,
        aBcde16b = bnorm_aBcde16b,
        aBcde32b = bnorm_aBcde32b,
        ABc16a16b = bnorm_ABc16a16b,
        ABcd16a16b = bnorm_ABcd16a16b,
        ABcde16a16b = bnorm_ABcde16a16b,
        x = bnorm_x,
        nc = bnorm_nc,
        cn = bnorm_cn,
        tn = bnorm_tn,
        nt = bnorm_nt,
        ncw = bnorm_ncw,
        nwc = bnorm_nwc,
        tnc = bnorm_tnc,
        ntc = bnorm_ntc,
        nchw = bnorm_nchw,
        nhwc = bnorm_nhwc,
        chwn = bnorm_chwn,
        ldnc = bnorm_ldnc,
        ncdhw = bnorm_ncdhw,
        ndhwc = bnorm_ndhwc,
        nCw4c = bnorm_nCw4c,
        nCw8c = bnorm_nCw8c,
        nCw16c = bnorm_nCw16c,
        nCw32c = bnorm_nCw32c,
        nChw4c = bnorm_nChw4c,
        nChw8c = bnorm_nChw8c,
        nChw16c = bnorm_nChw16c,
        nChw32c = bnorm_nChw32c,
        nCdhw4c = bnorm_nCdhw4c,
        nCdhw8c = bnorm_nCdhw8c,
        nCdhw16c = bnorm_nCdhw16c,
        nCdhw32c = bnorm_nCdhw32c,
        NCw16n16c = bnorm_NCw16n16c,
        NChw16n16c = bnorm_NChw16n16c,
        NCdhw16n16c = bnorm_NCdhw16n16c,
    };

    /// The C value of a type or tag.
    static bnorm_data_type_t convert_to_c(data_type v) { return static_cast<bnorm_data_type_t>(v); }
    static bnorm_format_tag_t convert_to_c(format_tag v) {
        return static_cast<bnorm_format_tag_t>(v);
    }

    /// The bytes of one element.
    static size_t data_type_size(data_type type) {
        return bnorm_data_type_size(convert_to_c(type));
    }

    /// The sizes, type and layout of a tensor.
    struct desc : public handle<bnorm_memory_desc_t> {
        using handle<bnorm_memory_desc_t>::handle;

        /// The zero descriptor, which stands for an absent tensor.
        desc() : desc(dims(), data_type::undef, format_tag::undef) {}

        /// Takes over a C descriptor.
        desc(bnorm_memory_desc_t md) : handle<bnorm_memory_desc_t>(md) {}

        /// A dense tensor in a named layout.
        desc(const dims &adims, data_type type, format_tag tag, bool allow_empty = false) {
            create(allow_empty, bnorm_memory_desc_create_with_tag, rank_of(adims), adims.data(),
                   convert_to_c(type), convert_to_c(tag));
        }

        /// A tensor with strides in elements. No strides means dense and row-major.
        desc(const dims &adims, data_type type, const dims &strides, bool allow_empty = false) {
            detail::require(strides.empty() || strides.size() == adims.size(),
                            "strides must have one value for each of dims");
            create(allow_empty, bnorm_memory_desc_create_with_strides, rank_of(adims), adims.data(),
                   convert_to_c(type), strides.empty() ? nullptr : strides.data());
        }

        /// A copy of a C descriptor that stays its owner's. Not in oneDNN.
        static desc clone_of(const_bnorm_memory_desc_t md) {
            return made_by(false, bnorm_memory_desc_clone, md);
        }

        /// The box of size `adims` that starts at `offsets`.
        desc submemory_desc(const dims &adims, const dims &offsets,
                            bool allow_empty = false) const {
            detail::require(rank_of(adims) == get_ndims() && rank_of(offsets) == get_ndims(),
                            "dims and offsets must have one value for each axis of the parent");
            return made_by(allow_empty, bnorm_memory_desc_create_submemory, get(), adims.data(),
                           offsets.data());
        }

        /// The same memory with other sizes.
        desc reshape(const dims &adims, bool allow_empty = false) const {
            return made_by(allow_empty, bnorm_memory_desc_reshape, get(), rank_of(adims),
                           adims.data());
        }

        /// The same memory with axis `i` renamed to `permutation[i]`.
        desc permute_axes(const std::vector<int> &permutation, bool allow_empty = false) const {
            detail::require(rank_of(permutation) == get_ndims(),
                            "permutation must have one value for each axis");
            return made_by(allow_empty, bnorm_memory_desc_permute_axes, get(), permutation.data());
        }

        /// @name Properties
        /// One that the descriptor does not have reads as zero or empty.
        /// @{
        int get_ndims() const { return property<int>(query::ndims_s32); }
        dims get_dims() const { return list(query::dims, get_ndims()); }
        dims get_strides() const { return list(query::strides, get_ndims()); }
        dims get_padded_dims() const { return list(query::padded_dims, get_ndims()); }
        dims get_padded_offsets() const { return list(query::padded_offsets, get_ndims()); }
        dim get_submemory_offset() const { return property<dim>(query::submemory_offset_s64); }
        int get_inner_nblks() const { return property<int>(query::inner_nblks_s32); }
        dims get_inner_blks() const { return list(query::inner_blks, get_inner_nblks()); }
        dims get_inner_idxs() const { return list(query::inner_idxs, get_inner_nblks()); }
        int get_num_handles() const { return property<int>(query::num_handles_s32); }
        data_type get_data_type(int index = 0) const {
            return static_cast<data_type>(property<bnorm_data_type_t>(query::data_type, index));
        }
        format_kind get_format_kind() const {
            return static_cast<format_kind>(property<bnorm_format_kind_t>(query::format_kind));
        }
        size_t get_size(int index = 0) const { return bnorm_memory_desc_get_size_v2(get(), index); }
        bool is_zero() const { return get_ndims() == 0; }
        /// @}

        /// Compares contents, as bnorm_memory_desc_equal() does.
        bool operator==(const desc &other) const {
            return bnorm_memory_desc_equal(get(), other.get()) != 0;
        }
        bool operator!=(const desc &other) const { return !(*this == other); }

    private:
        template <typename T>
        static int rank_of(const std::vector<T> &values) {
            return static_cast<int>(values.size());
        }

        template <typename Function, typename... Args>
        static desc made_by(bool allow_empty, Function function, Args... args) {
            desc result(nullptr);
            result.create(allow_empty, function, args...);
            return result;
        }

        template <typename T>
        T property(query what, int index = 0) const {
            T result{};
            bnorm_memory_desc_query_v2(get(), bnorm::convert_to_c(what), index, &result);
            return result;
        }

        dims list(query what, int length) const {
            const auto *values = property<const bnorm_dims_t *>(what);
            return values ? dims(*values, *values + length) : dims();
        }
    };

    using handle::handle;
    memory() = default;

    /// A memory with a buffer of the library's.
    memory(const desc &md, const engine &aengine) : memory(md, aengine, BNORM_MEMORY_ALLOCATE) {}

    /// A memory over the caller's buffer; see bnorm_memory_create().
    memory(const desc &md, const engine &aengine, void *buffer) {
        create(false, bnorm_memory_create, md.get(), aengine.get(), buffer);
    }

    /// The same, from a list of one buffer.
    memory(const desc &md, const engine &aengine, std::vector<void *> buffers) {
        create(false, bnorm_memory_create_v2, md.get(), aengine.get(),
               static_cast<int>(buffers.size()), buffers.data());
    }

    /// A copy of the descriptor.
    desc get_desc() const {
        return desc::clone_of(
            detail::ask<const_bnorm_memory_desc_t>(bnorm_memory_get_memory_desc, get()));
    }

    /// Borrowed: it lives at least as long as this object.
    engine get_engine() const {
        return engine(detail::ask<bnorm_engine_t>(bnorm_memory_get_engine, get()), true);
    }

    /// The buffer: an address, or on a GPU engine a `cl_mem`.
    void *get_data_handle(int index = 0) const {
        void *buffer = nullptr;
        detail::check(bnorm_memory_get_data_handle_v2(get(), &buffer, index));
        return buffer;
    }

    /// Points the memory at another of the caller's buffers.
    void set_data_handle(void *buffer, int index = 0) const {
        detail::check(bnorm_memory_set_data_handle_v2(get(), buffer, index));
    }

    /// An address at which the host can read and write the buffer, until unmap_data().
    template <typename T = void>
    T *map_data(int index = 0) const {
        void *mapped = nullptr;
        detail::check(bnorm_memory_map_data_v2(get(), &mapped, index));
        return static_cast<T *>(mapped);
    }

    /// Ends a mapping.
    void unmap_data(void *mapped, int index = 0) const {
        detail::check(bnorm_memory_unmap_data_v2(get(), mapped, index));
    }
};

/// @name Comparisons between the C and C++ spellings of a type or tag
/// @{
inline bool operator==(bnorm_data_type_t a, memory::data_type b) {
    return a == memory::convert_to_c(b);
}
inline bool operator==(memory::data_type a, bnorm_data_type_t b) { return b == a; }
inline bool operator!=(bnorm_data_type_t a, memory::data_type b) { return !(a == b); }
inline bool operator!=(memory::data_type a, bnorm_data_type_t b) { return !(a == b); }
inline bool operator==(bnorm_format_tag_t a, memory::format_tag b) {
    return a == memory::convert_to_c(b);
}
inline bool operator==(memory::format_tag a, bnorm_format_tag_t b) { return b == a; }
inline bool operator!=(bnorm_format_tag_t a, memory::format_tag b) { return !(a == b); }
inline bool operator!=(memory::format_tag a, bnorm_format_tag_t b) { return !(a == b); }
/// @}

/// @cond INTERNAL
namespace detail {

/// Arguments as C takes them. All that a primitive can use fit on the stack.
class argument_list {
public:
    explicit argument_list(const std::unordered_map<int, memory> &args)
        : on_heap_(args.size() > stack_capacity ? args.size() : 0) {
        bnorm_exec_arg_t *list = on_heap_.empty() ? on_stack_ : on_heap_.data();
        for (const auto &arg : args) list[size_++] = {arg.first, arg.second.get(true)};
    }

    const bnorm_exec_arg_t *data() const { return on_heap_.empty() ? on_stack_ : on_heap_.data(); }
    int size() const { return size_; }

private:
    static constexpr size_t stack_capacity = 24;
    bnorm_exec_arg_t on_stack_[stack_capacity] = {};
    std::vector<bnorm_exec_arg_t> on_heap_;
    int size_ = 0;
};

}  // namespace detail
/// @endcond

struct primitive_desc;

/// An operation that is ready to run.
struct primitive : public handle<bnorm_primitive_t> {
    /// See #bnorm_primitive_kind_t.
    enum class kind {
        undef = bnorm_undefined_primitive,
        reorder = bnorm_reorder,
        sum = bnorm_sum,
        eltwise = bnorm_eltwise,
        batch_normalization = bnorm_batch_normalization,
        binary = bnorm_binary,
        layer_normalization = bnorm_layer_normalization,
        group_normalization = bnorm_group_normalization,
        moments_merge = bnorm_moments_merge,
        folding = bnorm_folding,
    };

    using handle::handle;
    primitive() = default;
    /// See bnorm_primitive_create().
    primitive(const_bnorm_primitive_desc_t pd) { create(false, bnorm_primitive_create, pd); }
    inline primitive(const primitive_desc &pd);
    /// See bnorm_primitive_create_from_cache_blob().
    primitive(const_bnorm_primitive_desc_t pd, const std::vector<uint8_t> &cache_blob) {
        create(false, bnorm_primitive_create_from_cache_blob, pd, cache_blob.size(),
               cache_blob.data());
    }
    inline primitive(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob);

    /// See bnorm_primitive_get_cache_blob().
    std::vector<uint8_t> get_cache_blob() const {
        size_t size = 0;
        detail::check(bnorm_primitive_get_cache_blob(get(), &size, nullptr));
        std::vector<uint8_t> blob(size);
        detail::check(bnorm_primitive_get_cache_blob(get(), &size, blob.data()));
        return blob;
    }

    /// The C descriptor, which lives as long as the primitive.
    const_bnorm_primitive_desc_t get_primitive_desc() const {
        return detail::ask<const_bnorm_primitive_desc_t>(bnorm_primitive_get_primitive_desc, get());
    }

    /// The operation that it runs.
    kind get_kind() const {
        return static_cast<kind>(detail::ask<bnorm_primitive_kind_t>(
            bnorm_primitive_desc_query, get_primitive_desc(), bnorm_query_primitive_kind, 0));
    }

    /// Runs the primitive on memories keyed by `BNORM_ARG_*`; see bnorm_primitive_execute().
    void execute(const stream &astream, const std::unordered_map<int, memory> &args) const {
        const detail::argument_list list(args);
        detail::check(bnorm_primitive_execute(get(), astream.get(), list.size(), list.data()));
    }
};

/// The C value of a primitive kind.
inline bnorm_primitive_kind_t convert_to_c(primitive::kind v) {
    return static_cast<bnorm_primitive_kind_t>(v);
}

/// Operations that follow a primitive's own.
struct post_ops : public handle<bnorm_post_ops_t> {
    using handle::handle;

    /// An empty list.
    post_ops() { create(false, bnorm_post_ops_create); }

    /// Takes over a C list.
    post_ops(bnorm_post_ops_t ops) : handle(ops) {}

    /// The number of post-ops.
    int len() const { return bnorm_post_ops_len(get()); }

    /// The kind of one of them.
    primitive::kind kind(int index) const {
        detail::require(index >= 0 && index < len(), "index must be that of a post-op in the list");
        return static_cast<primitive::kind>(bnorm_post_ops_get_kind(get(), index));
    }

    /// See bnorm_post_ops_append_eltwise().
    void append_eltwise(algorithm alg, float alpha, float beta) {
        detail::check(bnorm_post_ops_append_eltwise(get(), convert_to_c(alg), alpha, beta));
    }

    /// Reads back what append_eltwise() was given.
    void get_params_eltwise(int index, algorithm &alg, float &alpha, float &beta) const {
        bnorm_alg_kind_t c_alg = bnorm_alg_kind_undef;
        detail::check(bnorm_post_ops_get_params_eltwise(get(), index, &c_alg, &alpha, &beta));
        alg = static_cast<algorithm>(c_alg);
    }

    /// See bnorm_post_ops_append_sum().
    void append_sum(float scale = 1, int32_t zero_point = 0,
                    memory::data_type type = memory::data_type::undef) {
        detail::check(
            bnorm_post_ops_append_sum(get(), scale, zero_point, memory::convert_to_c(type)));
    }

    /// Read back what append_sum() was given.
    void get_params_sum(int index, float &scale, int32_t &zero_point,
                        memory::data_type &type) const {
        bnorm_data_type_t c_type = bnorm_data_type_undef;
        detail::check(bnorm_post_ops_get_params_sum(get(), index, &scale, &zero_point, &c_type));
        type = static_cast<memory::data_type>(c_type);
    }
    void get_params_sum(int index, float &scale, memory::data_type &type) const {
        int32_t zero_point = 0;
        get_params_sum(index, scale, zero_point, type);
    }
    void get_params_sum(int index, float &scale) const {
        detail::check(bnorm_post_ops_get_params_sum(get(), index, &scale, nullptr, nullptr));
    }

    /// See bnorm_post_ops_append_binary().
    void append_binary(algorithm alg, const memory::desc &src1_desc) {
        detail::check(bnorm_post_ops_append_binary(get(), convert_to_c(alg), src1_desc.get()));
    }
    void append_binary(algorithm alg, const memory::desc &src1_desc,
                       const memory::desc &src2_desc) {
        detail::check(bnorm_post_ops_append_binary_v2(get(), convert_to_c(alg), src1_desc.get(),
                                                      src2_desc.get()));
    }

    /// Read back what append_binary() was given.
    void get_params_binary(int index, algorithm &alg, memory::desc &src1_desc,
                           memory::desc &src2_desc) const {
        bnorm_alg_kind_t c_alg = bnorm_alg_kind_undef;
        const_bnorm_memory_desc_t src1 = nullptr;
        const_bnorm_memory_desc_t src2 = nullptr;
        detail::check(bnorm_post_ops_get_params_binary_v2(get(), index, &c_alg, &src1, &src2));
        alg = static_cast<algorithm>(c_alg);
        src1_desc = memory::desc::clone_of(src1);
        src2_desc = memory::desc::clone_of(src2);
    }
    void get_params_binary(int index, algorithm &alg, memory::desc &src1_desc) const {
        memory::desc src2_desc;
        get_params_binary(index, alg, src1_desc, src2_desc);
    }
};

/// Options of a primitive. Each method is the C function `bnorm_primitive_attr_<name>`.
struct primitive_attr : public handle<bnorm_primitive_attr_t> {
    using handle::handle;

    /// The defaults: library scratchpad and no post-ops.
    primitive_attr() { create(false, bnorm_primitive_attr_create); }

    /// Takes over C attributes.
    primitive_attr(bnorm_primitive_attr_t attr) : handle(attr) {}

    scratchpad_mode get_scratchpad_mode() const {
        return static_cast<scratchpad_mode>(
            detail::ask<bnorm_scratchpad_mode_t>(bnorm_primitive_attr_get_scratchpad_mode, get()));
    }

    void set_scratchpad_mode(scratchpad_mode mode) {
        detail::check(bnorm_primitive_attr_set_scratchpad_mode(get(), convert_to_c(mode)));
    }

    post_ops get_post_ops() const {
        const auto *borrowed =
            detail::ask<const_bnorm_post_ops_t>(bnorm_primitive_attr_get_post_ops, get());
        bnorm_post_ops_t copy = nullptr;
        detail::check(bnorm_post_ops_clone(&copy, borrowed));
        return copy;
    }

    void set_post_ops(const post_ops &ops) {
        detail::check(bnorm_primitive_attr_set_post_ops(get(), ops.get()));
    }

    fpmath_mode get_fpmath_mode() const {
        return static_cast<fpmath_mode>(
            detail::ask<bnorm_fpmath_mode_t>(bnorm_primitive_attr_get_fpmath_mode, get()));
    }

    void set_fpmath_mode(fpmath_mode mode) {
        detail::check(bnorm_primitive_attr_set_fpmath_mode(get(), convert_to_c(mode)));
    }

    bool get_deterministic() const {
        return detail::ask<int>(bnorm_primitive_attr_get_deterministic, get()) != 0;
    }

    void set_deterministic(bool value) {
        detail::check(bnorm_primitive_attr_set_deterministic(get(), value ? 1 : 0));
    }

    /// Gives false, and no axes, for the default.
    bool get_reduced_axes(std::vector<int> &axes) const {
        int count = 0;
        int values[BNORM_MAX_NDIMS];
        detail::check(bnorm_primitive_attr_get_reduced_axes(get(), &count, values));
        axes.assign(values, values + std::max(count, 0));
        return count >= 0;
    }

    void set_reduced_axes(const std::vector<int> &axes) {
        detail::check(bnorm_primitive_attr_set_reduced_axes(get(), static_cast<int>(axes.size()),
                                                            axes.data()));
    }

    void get_parameter_types(memory::data_type &scale_shift, memory::data_type &stats,
                             memory::data_type &running_stats) const {
        bnorm_data_type_t types[3];
        detail::check(bnorm_primitive_attr_get_parameter_types(get(), types, types + 1, types + 2));
        scale_shift = static_cast<memory::data_type>(types[0]);
        stats = static_cast<memory::data_type>(types[1]);
        running_stats = static_cast<memory::data_type>(types[2]);
    }

    void set_parameter_types(memory::data_type scale_shift, memory::data_type stats,
                             memory::data_type running_stats = memory::data_type::undef) {
        detail::check(bnorm_primitive_attr_set_parameter_types(
            get(), memory::convert_to_c(scale_shift), memory::convert_to_c(stats),
            memory::convert_to_c(running_stats)));
    }

    double get_epsilon_f64() const {
        return detail::ask<double>(bnorm_primitive_attr_get_epsilon_f64, get());
    }

    void set_epsilon_f64(double epsilon) {
        detail::check(bnorm_primitive_attr_set_epsilon_f64(get(), epsilon));
    }

    phase get_phase() const {
        return static_cast<phase>(
            detail::ask<bnorm_phase_t>(bnorm_primitive_attr_get_phase, get()));
    }

    void set_phase(phase part) {
        detail::check(bnorm_primitive_attr_set_phase(get(), static_cast<bnorm_phase_t>(part)));
    }

    variance_mode get_variance_mode() const {
        return static_cast<variance_mode>(
            detail::ask<bnorm_variance_mode_t>(bnorm_primitive_attr_get_variance_mode, get()));
    }

    void set_variance_mode(variance_mode mode) {
        detail::check(bnorm_primitive_attr_set_variance_mode(
            get(), static_cast<bnorm_variance_mode_t>(mode)));
    }

    void get_residual(memory::desc &residual, memory::desc &bias, memory::desc &sum) const {
        const_bnorm_memory_desc_t descs[3];
        detail::check(bnorm_primitive_attr_get_residual(get(), descs, descs + 1, descs + 2));
        residual = memory::desc::clone_of(descs[0]);
        bias = memory::desc::clone_of(descs[1]);
        sum = memory::desc::clone_of(descs[2]);
    }

    void set_residual(const memory::desc &residual, const memory::desc &bias = {},
                      const memory::desc &sum = {}) {
        detail::check(
            bnorm_primitive_attr_set_residual(get(), residual.get(), bias.get(), sum.get()));
    }

    memory::data_type get_normalized_type() const {
        return static_cast<memory::data_type>(
            detail::ask<bnorm_data_type_t>(bnorm_primitive_attr_get_normalized_type, get()));
    }

    void set_normalized_type(memory::data_type type) {
        detail::check(bnorm_primitive_attr_set_normalized_type(get(), memory::convert_to_c(type)));
    }

    /// Gives whether they are enabled.
    bool get_row_scales(float &upper_bound) const {
        int enabled = 0;
        detail::check(bnorm_primitive_attr_get_row_scales(get(), &enabled, &upper_bound));
        return enabled != 0;
    }

    void set_row_scales(bool enabled = true,
                        float upper_bound = std::numeric_limits<float>::infinity()) {
        detail::check(bnorm_primitive_attr_set_row_scales(get(), enabled ? 1 : 0, upper_bound));
    }

    memory::desc get_mask() const {
        return memory::desc::clone_of(
            detail::ask<const_bnorm_memory_desc_t>(bnorm_primitive_attr_get_mask, get()));
    }

    void set_mask(const memory::desc &mask) {
        detail::check(bnorm_primitive_attr_set_mask(get(), mask.get()));
    }

    void set_scales_mask(int arg, int mask) {
        detail::check(bnorm_primitive_attr_set_scales_mask(get(), arg, mask));
    }

    void set_zero_points_mask(int arg, int mask) {
        detail::check(bnorm_primitive_attr_set_zero_points_mask(get(), arg, mask));
    }
};

/// What every primitive descriptor can be asked.
struct primitive_desc_base : public handle<bnorm_primitive_desc_t> {
    using handle::handle;
    primitive_desc_base() = default;

    /// Borrowed: it lives at least as long as this object.
    engine get_engine() const { return query_engine(query::engine); }
    engine scratchpad_engine() const { return query_engine(query::scratchpad_engine); }

    /// The name of the implementation, such as `simd:avx2`.
    const char *impl_info_str() const { return property<const char *>(query::impl_info_str); }

    /// @name Properties
    /// One that the primitive does not have reads as zero.
    /// @{
    primitive::kind get_kind() const {
        return static_cast<primitive::kind>(
            property<bnorm_primitive_kind_t>(query::primitive_kind));
    }
    prop_kind get_prop_kind() const {
        return static_cast<prop_kind>(property<bnorm_prop_kind_t>(query::prop_kind));
    }
    float get_epsilon() const { return property<float>(query::epsilon_f32); }
    double get_epsilon_f64() const { return property<double>(query::epsilon_f64); }
    /// The number of groups.
    memory::dim get_group_size() const { return property<memory::dim>(query::group_size_s64); }
    template <typename T = unsigned>
    T get_flags() const {
        return static_cast<T>(property<unsigned>(query::flags));
    }
    memory::dim query_s64(query what) const {
        return what == query::memory_consumption_s64 ? property<memory::dim>(what) : 0;
    }
    /// @}

    /// @name Descriptors of the arguments
    /// One that plays no part is the zero descriptor. #bnorm_query_t explains the indices.
    /// @{
    memory::desc query_md(query what, int index = 0) const {
        const auto *md = bnorm_primitive_desc_query_md(get(), convert_to_c(what), index);
        if (!md) throw error(bnorm_invalid_arguments, bnorm_get_last_error());
        return memory::desc::clone_of(md);
    }
    memory::desc src_desc(int index = 0) const { return query_md(query::src_md, index); }
    memory::desc dst_desc(int index = 0) const { return query_md(query::dst_md, index); }
    memory::desc weights_desc(int index = 0) const { return query_md(query::weights_md, index); }
    memory::desc diff_src_desc(int index = 0) const { return query_md(query::diff_src_md, index); }
    memory::desc diff_dst_desc(int index = 0) const { return query_md(query::diff_dst_md, index); }
    memory::desc diff_weights_desc(int index = 0) const {
        return query_md(query::diff_weights_md, index);
    }
    memory::desc workspace_desc() const { return query_md(query::workspace_md); }
    memory::desc scratchpad_desc() const { return query_md(query::scratchpad_md); }
    /// That of a `BNORM_ARG_*` value. Not in oneDNN.
    memory::desc arg_desc(int arg) const { return query_md(query::exec_arg_md, arg); }
    /// @}

    /// The key under which to keep the primitive's cache blob. It is empty on a CPU engine.
    std::vector<uint8_t> get_cache_blob_id() const {
        const auto size = detail::ask<memory::dim>(bnorm_primitive_desc_query, get(),
                                                   bnorm_query_cache_blob_id_size_s64, 0);
        const auto *id = detail::ask<const uint8_t *>(bnorm_primitive_desc_query, get(),
                                                      bnorm_query_cache_blob_id, 0);
        return {id, id + size};
    }

    /// A copy of the attributes.
    primitive_attr get_primitive_attr() const {
        const auto *borrowed =
            detail::ask<const_bnorm_primitive_attr_t>(bnorm_primitive_desc_get_attr, get());
        bnorm_primitive_attr_t copy = nullptr;
        detail::check(bnorm_primitive_attr_clone(&copy, borrowed));
        return copy;
    }

protected:
    /// Stands for the default attributes without allocating them.
    static const primitive_attr &default_attr() {
        static const primitive_attr none(nullptr);
        return none;
    }

    /// Becomes a copy of a C descriptor, which must be of this kind and one of these passes.
    void copy_from(const_bnorm_primitive_desc_t pd, primitive::kind kind, prop_kind pass,
                   prop_kind other_pass) {
        if (!pd) return;
        create(false, bnorm_primitive_desc_clone, pd);
        detail::require(get_kind() == kind, "the C descriptor is of another kind of primitive");
        detail::require(get_prop_kind() == pass || get_prop_kind() == other_pass,
                        "the C descriptor is for the other direction");
    }

    engine query_engine(query what) const { return engine(property<bnorm_engine_t>(what), true); }

private:
    template <typename T>
    T property(query what) const {
        T result{};
        bnorm_primitive_desc_query(get(), convert_to_c(what), 0, &result);
        return result;
    }
};

/// A primitive descriptor that can step through the implementations.
struct primitive_desc : public primitive_desc_base {
    using primitive_desc_base::primitive_desc_base;
    primitive_desc() = default;

    /// Moves on to the next implementation, or returns false and keeps the current one.
    bool next_impl() {
        const bnorm_status_t result = bnorm_primitive_desc_next_impl(get());
        if (result == bnorm_last_impl_reached) return false;
        detail::check(result);
        return true;
    }
};

inline primitive::primitive(const primitive_desc &pd) : primitive(pd.get()) {}
inline primitive::primitive(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
    : primitive(pd.get(), cache_blob) {}

/// A copy between layouts and types; see bnorm_reorder_primitive_desc_create().
struct reorder : public primitive {
    /// The validated request.
    struct primitive_desc : public primitive_desc_base {
        primitive_desc() = default;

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

        /// The engines of the two sides, borrowed.
        engine get_src_engine() const { return query_engine(query::reorder_src_engine); }
        engine get_dst_engine() const { return query_engine(query::reorder_dst_engine); }
    };

    reorder() = default;
    reorder(const primitive_desc &pd) : primitive(pd.get()) {}
    reorder(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd.get(), cache_blob) {}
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
    memory::desc mean_desc() const { return arg_desc(BNORM_ARG_MEAN); }
    memory::desc variance_desc() const { return arg_desc(BNORM_ARG_VARIANCE); }
    normalization_flags get_flags() const {
        return primitive_desc::get_flags<normalization_flags>();
    }
};

/// The answer of a `check_support` call: true if supported. Not in oneDNN.
struct support {
    bnorm::status status;
    std::string reason;  ///< Empty if supported.

    /// Records the outcome of the C call that has just returned.
    explicit support(bnorm_status_t outcome)
        : status(static_cast<bnorm::status>(outcome)),
          reason(outcome == bnorm_success ? "" : bnorm_get_last_error()) {}

    explicit operator bool() const { return status == bnorm::status::success; }
};

/// See bnorm_batch_normalization_forward_primitive_desc_create().
struct batch_normalization_forward : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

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
    batch_normalization_forward(const primitive_desc &pd) : primitive(pd) {}
    batch_normalization_forward(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// See bnorm_batch_normalization_backward_primitive_desc_create(). The hint may be empty without
/// an activation.
struct batch_normalization_backward : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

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
    batch_normalization_backward(const primitive_desc &pd) : primitive(pd) {}
    batch_normalization_backward(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// See bnorm_moments_merge_primitive_desc_create(). Not in oneDNN.
struct moments_merge : public primitive {
    /// The validated request.
    struct primitive_desc : public bnorm::primitive_desc {
        primitive_desc() = default;

        primitive_desc(const engine &aengine, memory::dim shards, memory::dim channels,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false) {
            create(allow_empty, bnorm_moments_merge_primitive_desc_create, aengine.get(), shards,
                   channels, attr.get(true));
        }
    };

    moments_merge() = default;
    moments_merge(const primitive_desc &pd) : primitive(pd) {}
    moments_merge(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// See bnorm_folding_primitive_desc_create(). Not in oneDNN.
struct folding : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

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
    folding(const primitive_desc &pd) : primitive(pd) {}
    folding(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// See bnorm_layer_normalization_forward_primitive_desc_create_v2(). The descriptor of the
/// statistics and the type of scale and shift may each be left out.
struct layer_normalization_forward : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &src_md,
                       const memory::desc &dst_md, const memory::desc &stat_md,
                       memory::data_type scale_shift_type, float epsilon, normalization_flags flags,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false) {
            create(allow_empty, bnorm_layer_normalization_forward_primitive_desc_create_v2,
                   aengine.get(), convert_to_c(pass), src_md.get(), dst_md.get(), stat_md.get(),
                   memory::convert_to_c(scale_shift_type), epsilon, static_cast<unsigned>(flags),
                   attr.get(true));
        }

        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &src_md,
                       const memory::desc &dst_md, const memory::desc &stat_md, float epsilon,
                       normalization_flags flags, const primitive_attr &attr = default_attr(),
                       bool allow_empty = false)
            : primitive_desc(aengine, pass, src_md, dst_md, stat_md, memory::data_type::undef,
                             epsilon, flags, attr, allow_empty) {}

        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &src_md,
                       const memory::desc &dst_md, memory::data_type scale_shift_type,
                       float epsilon, normalization_flags flags,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false)
            : primitive_desc(aengine, pass, src_md, dst_md, memory::desc(), scale_shift_type,
                             epsilon, flags, attr, allow_empty) {}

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
    layer_normalization_forward(const primitive_desc &pd) : primitive(pd) {}
    layer_normalization_forward(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// See bnorm_layer_normalization_backward_primitive_desc_create_v2(). The descriptor of the
/// statistics and the two types may each be left out, and the hint may be empty.
struct layer_normalization_backward : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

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

        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &diff_src_md,
                       const memory::desc &diff_dst_md, const memory::desc &src_md,
                       const memory::desc &stat_md, float epsilon, normalization_flags flags,
                       const layer_normalization_forward::primitive_desc &hint_fwd_pd,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false)
            : primitive_desc(aengine, pass, diff_src_md, diff_dst_md, src_md, stat_md,
                             memory::data_type::undef, memory::data_type::undef, epsilon, flags,
                             hint_fwd_pd, attr, allow_empty) {}

        primitive_desc(const engine &aengine, prop_kind pass, const memory::desc &diff_src_md,
                       const memory::desc &diff_dst_md, const memory::desc &src_md,
                       memory::data_type diff_scale_shift_type, memory::data_type scale_shift_type,
                       float epsilon, normalization_flags flags,
                       const layer_normalization_forward::primitive_desc &hint_fwd_pd,
                       const primitive_attr &attr = default_attr(), bool allow_empty = false)
            : primitive_desc(aengine, pass, diff_src_md, diff_dst_md, src_md, memory::desc(),
                             diff_scale_shift_type, scale_shift_type, epsilon, flags, hint_fwd_pd,
                             attr, allow_empty) {}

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
    layer_normalization_backward(const primitive_desc &pd) : primitive(pd) {}
    layer_normalization_backward(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// See bnorm_group_normalization_forward_primitive_desc_create().
struct group_normalization_forward : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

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
    group_normalization_forward(const primitive_desc &pd) : primitive(pd) {}
    group_normalization_forward(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// See bnorm_group_normalization_backward_primitive_desc_create(). The hint may be empty.
struct group_normalization_backward : public primitive {
    /// The validated request.
    struct primitive_desc : public normalization_primitive_desc_base {
        primitive_desc() = default;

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
    group_normalization_backward(const primitive_desc &pd) : primitive(pd) {}
    group_normalization_backward(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob)
        : primitive(pd, cache_blob) {}
};

/// See #bnorm_version_t.
using version_t = bnorm_version_t;

/// See bnorm_version().
inline const version_t *version() { return bnorm_version(); }

/// See bnorm_get_last_error(). It also explains an empty object made with `allow_empty`.
inline const char *get_last_error() { return bnorm_get_last_error(); }

/// See bnorm_set_verbose().
inline status set_verbose(int level) { return static_cast<status>(bnorm_set_verbose(level)); }

/// See bnorm_set_max_cpu_isa().
inline status set_max_cpu_isa(cpu_isa isa) {
    return static_cast<status>(bnorm_set_max_cpu_isa(static_cast<bnorm_cpu_isa_t>(isa)));
}

/// See bnorm_get_effective_cpu_isa().
inline cpu_isa get_effective_cpu_isa() {
    return static_cast<cpu_isa>(bnorm_get_effective_cpu_isa());
}

}  // namespace bnorm

/// oneDNN's second spelling of its namespace.
namespace oneapi {
namespace bnorm = ::bnorm;
}

#endif
