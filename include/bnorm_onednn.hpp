/// @file
/// Views of oneDNN's tensors, for a program that uses both libraries. Only the program needs
/// oneDNN: this header is all there is to it.

#ifndef BNORM_ONEDNN_HPP
#define BNORM_ONEDNN_HPP

#include <dnnl.hpp>

#include "bnorm.hpp"

namespace bnorm {

/// @cond INTERNAL
namespace detail {

inline memory::dim last_block_of(const memory::desc &md) {
    memory::dims counts = md.get_padded_dims();
    for (int i = 0; i < md.get_inner_nblks(); ++i)
        counts[md.get_inner_idxs()[i]] /= md.get_inner_blks()[i];
    memory::dim offset = md.get_submemory_offset();
    for (int axis = 0; axis < md.get_ndims(); ++axis)
        offset += (counts[axis] - 1) * md.get_strides()[axis];
    return offset;
}

inline bool lies_within(const memory::desc &part, const memory::desc &whole) {
    return part.get_data_type() == whole.get_data_type() &&
           part.get_strides() == whole.get_strides() &&
           part.get_inner_blks() == whole.get_inner_blks() &&
           part.get_inner_idxs() == whole.get_inner_idxs() &&
           (part.get_size() == 0 || last_block_of(part) <= last_block_of(whole));
}

}  // namespace detail
/// @endcond

/// Views of oneDNN's tensors.
namespace onednn_interop {

/// Describes the same elements at the same places as one of oneDNN's descriptors. It fails for a
/// layout that memory::desc::with_blocks() cannot describe, and for a slice that ends inside a
/// block.
inline memory::desc make_desc(const dnnl::memory::desc &md) {
    if (md.is_zero()) return {};
    const auto type = static_cast<memory::data_type>(md.get_data_type());
    if (md.get_format_kind() == dnnl::memory::format_kind::any)
        return {md.get_dims(), type, memory::format_tag::any};
    if (md.get_format_kind() != dnnl::memory::format_kind::blocked)
        detail::fail(bnorm_unimplemented, "md is opaque, sparse or a scalar; it must have strides");

    memory::desc ours =
        memory::desc::with_blocks(md.get_dims(), type, md.get_strides(), md.get_inner_blks(),
                                  md.get_inner_idxs(), md.get_submemory_offset());
    // What we would clear as padding would be the neighbouring slice's data.
    if (ours.get_padded_dims() != md.get_padded_dims() ||
        ours.get_padded_offsets() != md.get_padded_offsets())
        detail::fail(bnorm_unimplemented,
                     "md is a slice that cuts through a block; it must have whole ones");
    return ours;
}

/// Views the part of a CPU memory that `slice` describes, which is a submemory of its descriptor.
/// Nothing is copied, so the buffer must outlive the view. Wait for oneDNN's stream before using
/// it.
inline memory make_memory(const dnnl::memory &tensor, const dnnl::memory::desc &slice,
                          const engine &aengine) {
    detail::require(tensor.get_engine().get_kind() == dnnl::engine::kind::cpu &&
                        aengine.get_kind() == engine::kind::cpu,
                    "tensor or aengine is on a GPU; both must be on a CPU");
    const memory::desc part = make_desc(slice);
    detail::require(detail::lies_within(part, make_desc(tensor.get_desc())),
                    "slice has another type or layout than tensor, or reaches past it; it must be "
                    "a submemory of it");
    return {part, aengine, tensor.get_data_handle()};
}

/// Views a whole CPU memory in the same way.
inline memory make_memory(const dnnl::memory &tensor, const engine &aengine) {
    return make_memory(tensor, tensor.get_desc(), aengine);
}

}  // namespace onednn_interop
}  // namespace bnorm

#endif
