/// @file
/// Tensors and their descriptors. It is a part of bnorm.hpp.

#ifndef BNORM_MEMORY_HPP
#define BNORM_MEMORY_HPP

#include <cstdint>
#include <vector>

#include "engine.hpp"

namespace bnorm {

/// A tensor: a descriptor and a buffer on an engine.
struct memory : public handle<bnorm_memory_t> {
    /// A size, stride or offset in elements.
    using dim = bnorm_dim_t;
    /// A #dim for each axis.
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

    /// The C value of a type.
    static bnorm_data_type_t convert_to_c(data_type v) { return static_cast<bnorm_data_type_t>(v); }
    /// The C value of a tag.
    static bnorm_format_tag_t convert_to_c(format_tag v) {
        return static_cast<bnorm_format_tag_t>(v);
    }

    /// Fails unless there are from `min_size` to #BNORM_MAX_NDIMS values.
    template <typename T>
    static void validate_dims(const std::vector<T> &values, int min_size = 0) {
        detail::require(
            static_cast<int>(values.size()) >= min_size && values.size() <= BNORM_MAX_NDIMS,
            "dims has too few or too many values");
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

        /// See bnorm_memory_desc_create_with_blob(). It is a template so that a list in braces,
        /// which may be meant as a copy or as sizes, never converts to a blob.
        template <typename Byte,
                  typename = typename std::enable_if<std::is_same<Byte, uint8_t>::value>::type>
        desc(const std::vector<Byte> &blob) {
            detail::require(blob.size() == desc().get_blob().size(),
                            "blob has another size than get_blob() gives");
            create(false, bnorm_memory_desc_create_with_blob, blob.data());
        }

        /// See bnorm_memory_desc_create_with_blocks(). Not in oneDNN.
        static desc with_blocks(const dims &adims, data_type type, const dims &strides,
                                const dims &inner_blks, const dims &inner_idxs, dim offset = 0,
                                bool allow_empty = false) {
            detail::require(strides.size() == adims.size(),
                            "strides must have one value for each of dims");
            detail::require(inner_idxs.size() == inner_blks.size(),
                            "inner_idxs must have one value for each of inner_blks");
            return made_by(allow_empty, bnorm_memory_desc_create_with_blocks, rank_of(adims),
                           adims.data(), convert_to_c(type), strides.data(), rank_of(inner_blks),
                           inner_blks.data(), inner_idxs.data(), offset);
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

        /// The number of axes.
        int get_ndims() const { return property<int>(query::ndims_s32); }
        /// The size of each axis.
        dims get_dims() const { return list(query::dims, get_ndims()); }
        /// The stride of each axis, in elements.
        dims get_strides() const { return list(query::strides, get_ndims()); }
        /// The sizes, rounded up to whole blocks.
        dims get_padded_dims() const { return list(query::padded_dims, get_ndims()); }
        /// See #bnorm_query_padded_offsets.
        dims get_padded_offsets() const { return list(query::padded_offsets, get_ndims()); }
        /// How many elements into the buffer the first one lies.
        dim get_submemory_offset() const { return property<dim>(query::submemory_offset_s64); }
        /// The number of blocks.
        int get_inner_nblks() const { return property<int>(query::inner_nblks_s32); }
        /// The size of each block.
        dims get_inner_blks() const { return list(query::inner_blks, get_inner_nblks()); }
        /// The axis of each block.
        dims get_inner_idxs() const { return list(query::inner_idxs, get_inner_nblks()); }
        /// The number of buffers.
        int get_num_handles() const { return property<int>(query::num_handles_s32); }
        /// The type of the elements.
        data_type get_data_type(int index = 0) const {
            return static_cast<data_type>(property<bnorm_data_type_t>(query::data_type, index));
        }
        /// The kind of layout.
        format_kind get_format_kind() const {
            return static_cast<format_kind>(property<bnorm_format_kind_t>(query::format_kind));
        }
        /// The bytes that the tensor spans; see bnorm_memory_desc_get_size().
        size_t get_size(int index = 0) const { return bnorm_memory_desc_get_size_v2(get(), index); }
        /// Whether this is the zero descriptor.
        bool is_zero() const { return get_ndims() == 0; }
        /// @}

        /// See bnorm_memory_desc_get_blob().
        std::vector<uint8_t> get_blob() const {
            size_t size = 0;
            detail::check(bnorm_memory_desc_get_blob(nullptr, &size, get()));
            std::vector<uint8_t> blob(size);
            detail::check(bnorm_memory_desc_get_blob(blob.data(), &size, get()));
            return blob;
        }

        /// Compares contents, as bnorm_memory_desc_equal() does.
        bool operator==(const desc &other) const {
            return bnorm_memory_desc_equal(get(), other.get()) != 0;
        }
        /// Whether the contents differ.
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

    /// A memory over the only buffer of a list.
    memory(const desc &md, const engine &aengine, std::vector<void *> buffers) {
        create(false, bnorm_memory_create_v2, md.get(), aengine.get(),
               static_cast<int>(buffers.size()), buffers.data());
    }

    /// A copy of the descriptor.
    desc get_desc() const {
        return desc::clone_of(
            detail::ask<const_bnorm_memory_desc_t>(bnorm_memory_get_memory_desc, get()));
    }

    /// The engine, borrowed: it lives at least as long as this object.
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

/// @name Comparisons
/// Each compares the C and the C++ spelling of a type or tag.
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

}  // namespace bnorm

#endif
