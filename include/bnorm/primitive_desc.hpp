/// @file
/// What every primitive descriptor can do. It is a part of bnorm.hpp.

#ifndef BNORM_PRIMITIVE_DESC_HPP
#define BNORM_PRIMITIVE_DESC_HPP

#include "attributes.hpp"

namespace bnorm {

/// What every primitive descriptor can be asked.
struct primitive_desc_base : public handle<bnorm_primitive_desc_t> {
    using handle::handle;
    primitive_desc_base() = default;

    /// The engine, borrowed: it lives at least as long as this object.
    engine get_engine() const { return query_engine(query::engine); }
    /// The engine of the scratchpad, borrowed.
    engine scratchpad_engine() const { return query_engine(query::scratchpad_engine); }

    /// The name of the implementation, such as `simd:avx2`.
    const char *impl_info_str() const { return property<const char *>(query::impl_info_str); }

    /// @name Properties
    /// One that the primitive does not have reads as zero.
    /// @{

    /// The operation that it describes.
    primitive::kind get_kind() const {
        return static_cast<primitive::kind>(
            property<bnorm_primitive_kind_t>(query::primitive_kind));
    }
    /// The pass that it describes.
    prop_kind get_prop_kind() const {
        return static_cast<prop_kind>(property<bnorm_prop_kind_t>(query::prop_kind));
    }
    /// See #bnorm_query_epsilon_f32.
    float get_epsilon() const { return property<float>(query::epsilon_f32); }
    /// See #bnorm_query_epsilon_f64.
    double get_epsilon_f64() const { return property<double>(query::epsilon_f64); }
    /// The number of groups.
    memory::dim get_group_size() const { return property<memory::dim>(query::group_size_s64); }
    /// The flags that it was created with.
    template <typename T = unsigned>
    T get_flags() const {
        return static_cast<T>(property<unsigned>(query::flags));
    }
    /// Answers query::memory_consumption_s64, and gives 0 for any other question.
    memory::dim query_s64(query what) const {
        return what == query::memory_consumption_s64 ? property<memory::dim>(what) : 0;
    }
    /// @}

    /// @name Descriptors of the arguments
    /// One that plays no part is the zero descriptor. #bnorm_query_t explains the indices.
    /// @{

    /// See bnorm_primitive_desc_query_md().
    memory::desc query_md(query what, int index = 0) const {
        const auto *md = bnorm_primitive_desc_query_md(get(), convert_to_c(what), index);
        if (!md) detail::fail(bnorm_invalid_arguments, bnorm_get_last_error());
        return memory::desc::clone_of(md);
    }
    /// See #bnorm_query_src_md.
    memory::desc src_desc(int index = 0) const { return query_md(query::src_md, index); }
    /// See #bnorm_query_dst_md.
    memory::desc dst_desc(int index = 0) const { return query_md(query::dst_md, index); }
    /// See #bnorm_query_weights_md.
    memory::desc weights_desc(int index = 0) const { return query_md(query::weights_md, index); }
    /// See #bnorm_query_diff_src_md.
    memory::desc diff_src_desc(int index = 0) const { return query_md(query::diff_src_md, index); }
    /// See #bnorm_query_diff_dst_md.
    memory::desc diff_dst_desc(int index = 0) const { return query_md(query::diff_dst_md, index); }
    /// See #bnorm_query_diff_weights_md.
    memory::desc diff_weights_desc(int index = 0) const {
        return query_md(query::diff_weights_md, index);
    }
    /// See #bnorm_query_workspace_md.
    memory::desc workspace_desc() const { return query_md(query::workspace_md); }
    /// See #bnorm_query_scratchpad_md.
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

    /// Answers a question about an engine, which is borrowed.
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

}  // namespace bnorm

#endif
