/// @file
/// The C API: batch, layer and group normalization with the names and signatures of oneDNN 3.x.
///
/// A program describes its tensors (memory descriptors), has an operation on them validated
/// (primitive descriptor), creates the primitive, and executes it on a stream as often as it likes.
///
/// Rules for every function:
/// - A call that fails writes nothing, unless a GPU fails while it runs. It leaves its reason in
///   bnorm_get_last_error().
/// - A null pointer gives #bnorm_invalid_arguments unless the function says otherwise. Destroying
///   a null handle does nothing.
/// - Descriptors and attributes are copied, so they may be destroyed as soon as the call returns.
/// - A handle that a getter returns is borrowed: it lives as long as the object that was asked,
///   and is not to be destroyed.
/// - Objects may be shared between threads while no thread changes them.
///
/// A getter and its setter share one comment, as a function and its `_v2` form may. Comments name
/// the arguments of an execution without their prefix, so SRC is #BNORM_ARG_SRC.

#ifndef BNORM_H
#define BNORM_H

#include "bnorm_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// @name Engines and streams
/// @{

/// Counts the engines of a kind. There is one CPU engine, and a GPU engine for each OpenCL GPU.
/// If it finds no GPU, bnorm_get_last_error() says why.
BNORM_API size_t bnorm_engine_get_count(bnorm_engine_kind_t kind);

/// Opens engine number `index` of a kind.
BNORM_API bnorm_status_t bnorm_engine_create(bnorm_engine_t *engine, bnorm_engine_kind_t kind,
                                             size_t index);

/// Gets the kind of an engine.
BNORM_API bnorm_status_t bnorm_engine_get_kind(bnorm_engine_t engine, bnorm_engine_kind_t *kind);

/// Releases an engine.
BNORM_API bnorm_status_t bnorm_engine_destroy(bnorm_engine_t engine);

/// Creates a stream on an engine. `flags` is a #bnorm_stream_flags_t value.
BNORM_API bnorm_status_t bnorm_stream_create(bnorm_stream_t *stream, bnorm_engine_t engine,
                                             unsigned flags);

/// Creates a stream on a CPU engine whose executions use the caller's threads in place of ours,
/// and give the same bits. `threadpool` is copied; its context must outlive the stream's
/// executions. Not in oneDNN.
BNORM_API bnorm_status_t bnorm_stream_create_with_threadpool(bnorm_stream_t *stream,
                                                             bnorm_engine_t engine,
                                                             const bnorm_threadpool_t *threadpool);

/// Gets the engine of a stream.
BNORM_API bnorm_status_t bnorm_stream_get_engine(const_bnorm_stream_t stream,
                                                 bnorm_engine_t *engine);

/// Returns once everything executed on the stream has finished.
BNORM_API bnorm_status_t bnorm_stream_wait(bnorm_stream_t stream);

/// Releases a stream.
BNORM_API bnorm_status_t bnorm_stream_destroy(bnorm_stream_t stream);

/// @}
/// @name Memory descriptors
/// A descriptor gives a tensor's sizes, type and layout. Sizes are always in logical order
/// (N, C, then space), whatever the layout. Rank 0 gives the zero descriptor.
/// @{

/// Describes a dense tensor in a named layout, which must have `ndims` axes.
BNORM_API bnorm_status_t bnorm_memory_desc_create_with_tag(bnorm_memory_desc_t *memory_desc,
                                                           int ndims, const bnorm_dims_t dims,
                                                           bnorm_data_type_t data_type,
                                                           bnorm_format_tag_t tag);

/// Describes a tensor by its strides, in elements; null means dense and row-major.
///
/// Strides may leave gaps but may not be negative or make two elements meet. The exception is 0,
/// which repeats an input along that axis.
BNORM_API bnorm_status_t bnorm_memory_desc_create_with_strides(bnorm_memory_desc_t *memory_desc,
                                                               int ndims, const bnorm_dims_t dims,
                                                               bnorm_data_type_t data_type,
                                                               const bnorm_dims_t strides);

/// Describes any layout by the facts that bnorm_memory_desc_query() gives. Not in oneDNN.
///
/// Axis `inner_idxs[i]` is cut into blocks of `inner_blks[i]`, and these blocks lie innermost, the
/// last of them contiguous. A blocked axis is padded to whole blocks, and its stride leads from one
/// block to the next. The first element lies `offset` elements into the buffer. Up to two axes may
/// have a block each, whose size is a power of two up to 64; more is #bnorm_unimplemented.
BNORM_API bnorm_status_t bnorm_memory_desc_create_with_blocks(
    bnorm_memory_desc_t *memory_desc, int ndims, const bnorm_dims_t dims,
    bnorm_data_type_t data_type, const bnorm_dims_t strides, int inner_nblks,
    const bnorm_dims_t inner_blks, const bnorm_dims_t inner_idxs, bnorm_dim_t offset);

/// Turns a descriptor into bytes that any later version can read, on any system. With a null `blob`
/// it writes their count to `size`, which must otherwise hold that.
BNORM_API bnorm_status_t bnorm_memory_desc_get_blob(uint8_t *blob, size_t *size,
                                                    const_bnorm_memory_desc_t memory_desc);

/// Makes a descriptor from a whole blob that bnorm_memory_desc_get_blob() gave. One of oneDNN's, or
/// one that describes no valid tensor, is refused.
BNORM_API bnorm_status_t bnorm_memory_desc_create_with_blob(bnorm_memory_desc_t *memory_desc,
                                                            const uint8_t *blob);

/// Describes the box of size `dims` that starts at `offsets` in a parent tensor.
///
/// Use it with the address of the parent's buffer, or pass the parent's memory to the execution. A
/// box that cuts through a block of a blocked layout is #bnorm_unimplemented.
BNORM_API bnorm_status_t bnorm_memory_desc_create_submemory(
    bnorm_memory_desc_t *memory_desc, const_bnorm_memory_desc_t parent_memory_desc,
    const bnorm_dims_t dims, const bnorm_dims_t offsets);

/// Describes the same memory with other sizes.
///
/// Axes may be split, joined where they are contiguous, and added or dropped where their size is
/// 1. A blocked axis must stay as it is.
BNORM_API bnorm_status_t bnorm_memory_desc_reshape(bnorm_memory_desc_t *out_memory_desc,
                                                   const_bnorm_memory_desc_t in_memory_desc,
                                                   int ndims, const bnorm_dims_t dims);

/// Describes the same memory with axis `i` renamed to `permutation[i]`.
BNORM_API bnorm_status_t bnorm_memory_desc_permute_axes(bnorm_memory_desc_t *out_memory_desc,
                                                        const_bnorm_memory_desc_t in_memory_desc,
                                                        const int *permutation);

/// Copies a descriptor.
BNORM_API bnorm_status_t bnorm_memory_desc_clone(bnorm_memory_desc_t *memory_desc,
                                                 const_bnorm_memory_desc_t existing_memory_desc);

/// Releases a descriptor.
BNORM_API bnorm_status_t bnorm_memory_desc_destroy(bnorm_memory_desc_t memory_desc);

/// Reads a property. #bnorm_query_t lists the questions and the type of each answer.
BNORM_API bnorm_status_t bnorm_memory_desc_query(const_bnorm_memory_desc_t memory_desc,
                                                 bnorm_query_t what, void *result);

/// As bnorm_memory_desc_query(), for buffer number `index`, which must be 0.
BNORM_API bnorm_status_t bnorm_memory_desc_query_v2(const_bnorm_memory_desc_t memory_desc,
                                                    bnorm_query_t what, int index, void *result);

/// Returns 1 if two descriptors agree in sizes, type, layout and offset, and 0 otherwise. The
/// stride of an axis of size 1 does not count.
BNORM_API int bnorm_memory_desc_equal(const_bnorm_memory_desc_t lhs, const_bnorm_memory_desc_t rhs);

/// Returns the bytes that a tensor spans, with its gaps and padding but without a submemory's
/// offset. It is 0 for null, for an empty tensor and for format `any`.
BNORM_API size_t bnorm_memory_desc_get_size(const_bnorm_memory_desc_t memory_desc);

/// As bnorm_memory_desc_get_size(), for buffer number `index`. Only buffer 0 has a size.
BNORM_API size_t bnorm_memory_desc_get_size_v2(const_bnorm_memory_desc_t memory_desc, int index);

/// Returns the bytes of one element, or 0 for an unknown type.
BNORM_API size_t bnorm_data_type_size(bnorm_data_type_t data_type);

/// @}
/// @name Memory
/// A memory is a descriptor and a buffer on an engine. The `_v2` forms take a buffer number,
/// which must be 0.
/// @{

/// Creates a memory without touching its contents.
///
/// `handle` is the caller's buffer, aligned to its elements, and on a GPU engine a `cl_mem`; or
/// #BNORM_MEMORY_ALLOCATE; or #BNORM_MEMORY_NONE. The descriptor may have neither format `any` nor
/// runtime sizes.
BNORM_API bnorm_status_t bnorm_memory_create(bnorm_memory_t *memory,
                                             const_bnorm_memory_desc_t memory_desc,
                                             bnorm_engine_t engine, void *handle);

/// As bnorm_memory_create(), from an array of one handle.
BNORM_API bnorm_status_t bnorm_memory_create_v2(bnorm_memory_t *memory,
                                                const_bnorm_memory_desc_t memory_desc,
                                                bnorm_engine_t engine, int nhandles,
                                                void **handles);

/// Gets the descriptor of a memory.
BNORM_API bnorm_status_t bnorm_memory_get_memory_desc(const_bnorm_memory_t memory,
                                                      const_bnorm_memory_desc_t *memory_desc);

/// Gets the engine of a memory.
BNORM_API bnorm_status_t bnorm_memory_get_engine(const_bnorm_memory_t memory,
                                                 bnorm_engine_t *engine);

/// Gets the buffer of a memory.
BNORM_API bnorm_status_t bnorm_memory_get_data_handle(const_bnorm_memory_t memory, void **handle);
/// @copydoc bnorm_memory_get_data_handle
BNORM_API bnorm_status_t bnorm_memory_get_data_handle_v2(const_bnorm_memory_t memory, void **handle,
                                                         int index);

/// Points a memory at another of the caller's buffers. A buffer that the library allocated stays
/// valid until the memory is destroyed.
BNORM_API bnorm_status_t bnorm_memory_set_data_handle(bnorm_memory_t memory, void *handle);
/// @copydoc bnorm_memory_set_data_handle
BNORM_API bnorm_status_t bnorm_memory_set_data_handle_v2(bnorm_memory_t memory, void *handle,
                                                         int index);

/// Gives the host an address at which to read and write the buffer. Wait for the streams that
/// use the memory first, and unmap it before the next execution.
BNORM_API bnorm_status_t bnorm_memory_map_data(const_bnorm_memory_t memory, void **mapped_ptr);
/// @copydoc bnorm_memory_map_data
BNORM_API bnorm_status_t bnorm_memory_map_data_v2(const_bnorm_memory_t memory, void **mapped_ptr,
                                                  int index);

/// Ends a mapping.
BNORM_API bnorm_status_t bnorm_memory_unmap_data(const_bnorm_memory_t memory, void *mapped_ptr);
/// @copydoc bnorm_memory_unmap_data
BNORM_API bnorm_status_t bnorm_memory_unmap_data_v2(const_bnorm_memory_t memory, void *mapped_ptr,
                                                    int index);

/// Releases a memory, and its buffer if the library allocated it.
BNORM_API bnorm_status_t bnorm_memory_destroy(bnorm_memory_t memory);

/// @}
/// @name Attributes
/// These record what is asked. Whether a primitive can do it is decided when its descriptor is
/// created.
/// @{

/// Creates attributes with the defaults: library scratchpad and no post-ops.
BNORM_API bnorm_status_t bnorm_primitive_attr_create(bnorm_primitive_attr_t *attr);

/// Copies attributes.
BNORM_API bnorm_status_t bnorm_primitive_attr_clone(bnorm_primitive_attr_t *attr,
                                                    const_bnorm_primitive_attr_t existing_attr);

/// Releases attributes.
BNORM_API bnorm_status_t bnorm_primitive_attr_destroy(bnorm_primitive_attr_t attr);

/// Gets or sets who provides temporary memory.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_scratchpad_mode(const_bnorm_primitive_attr_t attr,
                                                                  bnorm_scratchpad_mode_t *mode);
/// @copydoc bnorm_primitive_attr_get_scratchpad_mode
BNORM_API bnorm_status_t bnorm_primitive_attr_set_scratchpad_mode(bnorm_primitive_attr_t attr,
                                                                  bnorm_scratchpad_mode_t mode);

/// Gets or sets the operations that follow the primitive's own.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_post_ops(const_bnorm_primitive_attr_t attr,
                                                           const_bnorm_post_ops_t *post_ops);
/// @copydoc bnorm_primitive_attr_get_post_ops
BNORM_API bnorm_status_t bnorm_primitive_attr_set_post_ops(bnorm_primitive_attr_t attr,
                                                           const_bnorm_post_ops_t post_ops);

/// Gets or sets the permission to compute in a narrower type, which changes no result.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_fpmath_mode(const_bnorm_primitive_attr_t attr,
                                                              bnorm_fpmath_mode_t *mode);
/// @copydoc bnorm_primitive_attr_get_fpmath_mode
BNORM_API bnorm_status_t bnorm_primitive_attr_set_fpmath_mode(bnorm_primitive_attr_t attr,
                                                              bnorm_fpmath_mode_t mode);

/// Gets or sets the fpmath mode, with whether it covers integers. A primitive refuses that unless
/// the mode is strict.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_fpmath_mode_v2(const_bnorm_primitive_attr_t attr,
                                                                 bnorm_fpmath_mode_t *mode,
                                                                 int *apply_to_int);
/// @copydoc bnorm_primitive_attr_get_fpmath_mode_v2
BNORM_API bnorm_status_t bnorm_primitive_attr_set_fpmath_mode_v2(bnorm_primitive_attr_t attr,
                                                                 bnorm_fpmath_mode_t mode,
                                                                 int apply_to_int);

/// Gets or sets the permission to sum in another type.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_accumulation_mode(
    const_bnorm_primitive_attr_t attr, bnorm_accumulation_mode_t *mode);
/// @copydoc bnorm_primitive_attr_get_accumulation_mode
BNORM_API bnorm_status_t bnorm_primitive_attr_set_accumulation_mode(bnorm_primitive_attr_t attr,
                                                                    bnorm_accumulation_mode_t mode);

/// Gets or sets how an argument is rounded. Only DST, DIFF_SRC and DIFF_WEIGHTS may be stochastic.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_rounding(const_bnorm_primitive_attr_t attr,
                                                           int arg, bnorm_rounding_mode_t *mode);
/// @copydoc bnorm_primitive_attr_get_rounding
BNORM_API bnorm_status_t bnorm_primitive_attr_set_rounding(bnorm_primitive_attr_t attr, int arg,
                                                           bnorm_rounding_mode_t mode);

/// Gets or sets the request for repeatable results. bnorm's are repeatable either way.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_deterministic(const_bnorm_primitive_attr_t attr,
                                                                int *value);
/// @copydoc bnorm_primitive_attr_get_deterministic
BNORM_API bnorm_status_t bnorm_primitive_attr_set_deterministic(bnorm_primitive_attr_t attr,
                                                                int value);

/// Gets or sets the axes over which a normalization takes its statistics. Not in oneDNN.
///
/// A negative axis counts from the end, and the order does not matter. `naxes` is -1 for the
/// default: all but axis 1 in batch normalization, all but axes 0 and 1 in group normalization, and
/// the last in layer normalization.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_reduced_axes(const_bnorm_primitive_attr_t attr,
                                                               int *naxes,
                                                               int axes[BNORM_MAX_NDIMS]);
/// @copydoc bnorm_primitive_attr_get_reduced_axes
BNORM_API bnorm_status_t bnorm_primitive_attr_set_reduced_axes(bnorm_primitive_attr_t attr,
                                                               int naxes, const int *axes);

/// Gets or sets the float types of the parameters of a batch normalization, a group normalization
/// or a folding. Not in oneDNN.
///
/// `scale_shift` is also that of their gradients, and `stats` that of MEAN, VARIANCE and INV_STD.
/// #bnorm_data_type_undef is the default: f64 for f64 src or weights, and otherwise f32.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_parameter_types(const_bnorm_primitive_attr_t attr,
                                                                  bnorm_data_type_t *scale_shift,
                                                                  bnorm_data_type_t *stats,
                                                                  bnorm_data_type_t *running_stats);
/// @copydoc bnorm_primitive_attr_get_parameter_types
BNORM_API bnorm_status_t bnorm_primitive_attr_set_parameter_types(bnorm_primitive_attr_t attr,
                                                                  bnorm_data_type_t scale_shift,
                                                                  bnorm_data_type_t stats,
                                                                  bnorm_data_type_t running_stats);

/// Gets or sets epsilon with the digits that a float lacks. Not in oneDNN.
///
/// The descriptor's own `epsilon` must be this value, rounded. It reads as NaN until it is set.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_epsilon_f64(const_bnorm_primitive_attr_t attr,
                                                              double *epsilon);
/// @copydoc bnorm_primitive_attr_get_epsilon_f64
BNORM_API bnorm_status_t bnorm_primitive_attr_set_epsilon_f64(bnorm_primitive_attr_t attr,
                                                              double epsilon);

/// Gets or sets the part of a batch normalization to run. Not in oneDNN.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_phase(const_bnorm_primitive_attr_t attr,
                                                        bnorm_phase_t *phase);
/// @copydoc bnorm_primitive_attr_get_phase
BNORM_API bnorm_status_t bnorm_primitive_attr_set_phase(bnorm_primitive_attr_t attr,
                                                        bnorm_phase_t phase);

/// Gets or sets how a layer normalization finds the variance. Not in oneDNN.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_variance_mode(const_bnorm_primitive_attr_t attr,
                                                                bnorm_variance_mode_t *mode);
/// @copydoc bnorm_primitive_attr_get_variance_mode
BNORM_API bnorm_status_t bnorm_primitive_attr_set_variance_mode(bnorm_primitive_attr_t attr,
                                                                bnorm_variance_mode_t mode);

/// Gets or sets what a layer or group normalization adds to src first. Not in oneDNN.
///
/// A forward pass then normalizes `src + RESIDUAL + BIAS`, and writes that as SUM, which may be the
/// same memory as RESIDUAL. The residual and the bias have the rank of src, and each of their sizes
/// is that of src or 1. The sum has the sizes of src. All three have float types.
///
/// An execution takes them as #BNORM_ARG_RESIDUAL, #BNORM_ARG_BIAS and #BNORM_ARG_SUM. A null or
/// zero descriptor leaves its tensor out, and with no residual nothing is added. The sum is rounded
/// to its own type, or without a descriptor to that of src, before it is normalized; but see
/// #bnorm_use_unrounded_sum.
///
/// A backward pass takes the sum as its SRC. With a `sum_desc` it also takes an optional DIFF_SUM,
/// described by that, and adds it to DIFF_SRC.
///
/// Any output of the getter may be null. The descriptors belong to `attr`.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_residual(const_bnorm_primitive_attr_t attr,
                                                           const_bnorm_memory_desc_t *residual_desc,
                                                           const_bnorm_memory_desc_t *bias_desc,
                                                           const_bnorm_memory_desc_t *sum_desc);
/// @copydoc bnorm_primitive_attr_get_residual
BNORM_API bnorm_status_t bnorm_primitive_attr_set_residual(bnorm_primitive_attr_t attr,
                                                           const_bnorm_memory_desc_t residual_desc,
                                                           const_bnorm_memory_desc_t bias_desc,
                                                           const_bnorm_memory_desc_t sum_desc);

/// Gets or sets the float type to which a layer normalization rounds each normalized value, before
/// the scale. The default, #bnorm_data_type_undef, is not to round. Not in oneDNN.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_normalized_type(const_bnorm_primitive_attr_t attr,
                                                                  bnorm_data_type_t *type);
/// @copydoc bnorm_primitive_attr_get_normalized_type
BNORM_API bnorm_status_t bnorm_primitive_attr_set_normalized_type(bnorm_primitive_attr_t attr,
                                                                  bnorm_data_type_t type);

/// Gets or sets whether a layer normalization finds a scale for each row of dst. Not in oneDNN.
///
/// dst is s8, f8_e4m3 or f8_e5m2. A row's scale is its largest magnitude, or `upper_bound` if that
/// is smaller, over the largest value of the type. The row is divided by it. The output ROW_SCALES
/// is described like the statistics, but is f32. `upper_bound` is positive, and may be infinite.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_row_scales(const_bnorm_primitive_attr_t attr,
                                                             int *enabled, float *upper_bound);
/// @copydoc bnorm_primitive_attr_get_row_scales
BNORM_API bnorm_status_t bnorm_primitive_attr_set_row_scales(bnorm_primitive_attr_t attr,
                                                             int enabled, float upper_bound);

/// Gets or sets the mask of a batch or group normalization's padding. Not in oneDNN.
///
/// The input MASK is u8. It has the rank of src, size 1 along the channels, and along each other
/// axis the size of src or 1. Where it is 0, an element plays no part, and its results are 0. A
/// null or zero descriptor means no mask. The getter's descriptor belongs to `attr`.
BNORM_API bnorm_status_t bnorm_primitive_attr_get_mask(const_bnorm_primitive_attr_t attr,
                                                       const_bnorm_memory_desc_t *mask_desc);
/// @copydoc bnorm_primitive_attr_get_mask
BNORM_API bnorm_status_t bnorm_primitive_attr_set_mask(bnorm_primitive_attr_t attr,
                                                       const_bnorm_memory_desc_t mask_desc);

/// Asks for f32 scales on #BNORM_ARG_SRC, which multiply, or on #BNORM_ARG_DST, which divide. An
/// execution takes them as `BNORM_ARG_ATTR_SCALES | arg`. There is one for each index along the
/// axes whose bits are set in `mask`. Reorders take any mask, and the forward passes of layer and
/// group normalization take 0.
BNORM_API bnorm_status_t bnorm_primitive_attr_set_scales_mask(bnorm_primitive_attr_t attr, int arg,
                                                              int mask);

/// As bnorm_primitive_attr_set_scales_mask(), for the s32 zero points of a reorder's integer
/// tensor, which an execution takes as `BNORM_ARG_ATTR_ZERO_POINTS | arg`. Those of src are
/// subtracted first, and those of dst added last.
BNORM_API bnorm_status_t bnorm_primitive_attr_set_zero_points_mask(bnorm_primitive_attr_t attr,
                                                                   int arg, int mask);

/// As bnorm_primitive_attr_set_scales_mask(), for scales in f32, bf16 or f16.
///
/// `ndims` is 0, or 2 with the sizes of groups along the last two axes. Primitives refuse groups of
/// more than one element, scales on the host, and a dynamic `qmode`.
BNORM_API bnorm_status_t bnorm_primitive_attr_set_scales(bnorm_primitive_attr_t attr, int arg,
                                                         int mask, int ndims,
                                                         const bnorm_dims_t group_dims,
                                                         bnorm_data_type_t data_type);
/// @copydoc bnorm_primitive_attr_set_scales
BNORM_API bnorm_status_t bnorm_primitive_attr_set_scales_v2(bnorm_primitive_attr_t attr, int arg,
                                                            int mask, int ndims,
                                                            const bnorm_dims_t group_dims,
                                                            bnorm_data_type_t data_type,
                                                            int is_on_host);
/// @copydoc bnorm_primitive_attr_set_scales
BNORM_API bnorm_status_t bnorm_primitive_attr_set_scales_v3(
    bnorm_primitive_attr_t attr, int arg, int mask, int ndims, const bnorm_dims_t group_dims,
    bnorm_data_type_t data_type, int is_on_host, bnorm_quantization_mode_t qmode);

/// As bnorm_primitive_attr_set_scales(), for zero points in s32, s8 or u8.
BNORM_API bnorm_status_t bnorm_primitive_attr_set_zero_points(bnorm_primitive_attr_t attr, int arg,
                                                              int mask, int ndims,
                                                              const bnorm_dims_t group_dims,
                                                              bnorm_data_type_t data_type);
/// @copydoc bnorm_primitive_attr_set_zero_points
BNORM_API bnorm_status_t bnorm_primitive_attr_set_zero_points_v2(bnorm_primitive_attr_t attr,
                                                                 int arg, int mask, int ndims,
                                                                 const bnorm_dims_t group_dims,
                                                                 bnorm_data_type_t data_type,
                                                                 int is_on_host);

/// Creates an empty list of post-ops, which holds up to 32.
BNORM_API bnorm_status_t bnorm_post_ops_create(bnorm_post_ops_t *post_ops);

/// Copies a list of post-ops.
BNORM_API bnorm_status_t bnorm_post_ops_clone(bnorm_post_ops_t *post_ops,
                                              const_bnorm_post_ops_t existing_post_ops);

/// Releases a list of post-ops.
BNORM_API bnorm_status_t bnorm_post_ops_destroy(bnorm_post_ops_t post_ops);

/// Returns the number of post-ops, or -1 for null.
BNORM_API int bnorm_post_ops_len(const_bnorm_post_ops_t post_ops);

/// Returns the kind of a post-op, or #bnorm_undefined_primitive if there is none at `index`.
BNORM_API bnorm_primitive_kind_t bnorm_post_ops_get_kind(const_bnorm_post_ops_t post_ops,
                                                         int index);

/// Appends an element-wise function. For ReLU, `alpha` is the slope below zero. ReLU6 is
/// #bnorm_eltwise_clip_v2 from 0 to 6.
BNORM_API bnorm_status_t bnorm_post_ops_append_eltwise(bnorm_post_ops_t post_ops,
                                                       bnorm_alg_kind_t alg_kind, float alpha,
                                                       float beta);

/// Ours. As bnorm_post_ops_append_eltwise(), with constants in f64, which an operation in f32
/// rounds to its own type.
BNORM_API bnorm_status_t bnorm_post_ops_append_eltwise_f64(bnorm_post_ops_t post_ops,
                                                           bnorm_alg_kind_t alg_kind, double alpha,
                                                           double beta);

/// Reads back an element-wise post-op. Any of the three outputs may be null.
BNORM_API bnorm_status_t bnorm_post_ops_get_params_eltwise(const_bnorm_post_ops_t post_ops,
                                                           int index, bnorm_alg_kind_t *alg_kind,
                                                           float *alpha, float *beta);

/// Appends the addition of `scale * (old dst - zero_point)`, which only a reorder takes. Unless
/// `data_type` is undef, the old dst is read as that type, which must be as large as its own.
BNORM_API bnorm_status_t bnorm_post_ops_append_sum(bnorm_post_ops_t post_ops, float scale,
                                                   int32_t zero_point, bnorm_data_type_t data_type);

/// Reads back a sum post-op. Any of the three outputs may be null.
BNORM_API bnorm_status_t bnorm_post_ops_get_params_sum(const_bnorm_post_ops_t post_ops, int index,
                                                       float *scale, int32_t *zero_point,
                                                       bnorm_data_type_t *data_type);

/// Appends an operation with a second tensor, of any type and layout. It has the rank of dst, and
/// each of its sizes is that of dst or 1. An execution takes it as
/// `BNORM_ARG_ATTR_MULTIPLE_POST_OP(index) | BNORM_ARG_SRC_1`, where `index` counts all post-ops.
BNORM_API bnorm_status_t bnorm_post_ops_append_binary(bnorm_post_ops_t post_ops,
                                                      bnorm_alg_kind_t alg_kind,
                                                      const_bnorm_memory_desc_t src1_desc);

/// As bnorm_post_ops_append_binary(), with the condition that #bnorm_binary_select takes as
/// #BNORM_ARG_SRC_2. For any other algorithm `src2_desc` is ignored.
BNORM_API bnorm_status_t bnorm_post_ops_append_binary_v2(bnorm_post_ops_t post_ops,
                                                         bnorm_alg_kind_t alg_kind,
                                                         const_bnorm_memory_desc_t src1_desc,
                                                         const_bnorm_memory_desc_t src2_desc);

/// Reads back a binary post-op. Any output may be null. The descriptors belong to the list, and
/// last until it changes.
BNORM_API bnorm_status_t bnorm_post_ops_get_params_binary(const_bnorm_post_ops_t post_ops,
                                                          int index, bnorm_alg_kind_t *alg_kind,
                                                          const_bnorm_memory_desc_t *src1_desc);
/// @copydoc bnorm_post_ops_get_params_binary
BNORM_API bnorm_status_t bnorm_post_ops_get_params_binary_v2(const_bnorm_post_ops_t post_ops,
                                                             int index, bnorm_alg_kind_t *alg_kind,
                                                             const_bnorm_memory_desc_t *src1_desc,
                                                             const_bnorm_memory_desc_t *src2_desc);

/// Appends a ReLU whose slopes below zero are an f32 tensor. It has the sizes of dst along the axes
/// whose bits are set in `mask`, and size 1 along the others. It is dense, with axis 1 innermost.
/// An execution takes it as `BNORM_ARG_ATTR_MULTIPLE_POST_OP(index) | BNORM_ARG_WEIGHTS`, and if it
/// varies along one axis at most, in any shape.
BNORM_API bnorm_status_t bnorm_post_ops_append_prelu(bnorm_post_ops_t post_ops, int mask);

/// Reads back a PReLU post-op. `mask` may be null.
BNORM_API bnorm_status_t bnorm_post_ops_get_params_prelu(const_bnorm_post_ops_t post_ops, int index,
                                                         int *mask);

/// @}
/// @name Batch normalization
/// Data is N x C x space, of rank 2 or more, in any float type; or in s8, forward with given
/// statistics. Mean, variance, scale, shift and their gradients are C dense values. Attributes can
/// choose other axes and the parameters' types. `flags` combines #bnorm_normalization_flags_t
/// values, `epsilon` may not be negative or NaN, and `attr` may be null.
/// @{

/// Describes `dst = scale * (src - mean) / sqrt(variance + epsilon) + shift` for each channel.
///
/// `prop_kind` is #bnorm_forward_training or #bnorm_forward_inference. A `dst_desc` of format
/// `any` follows src. The arguments at execution are:
/// - SRC and DST, which may be the same memory;
/// - MEAN and VARIANCE (biased): inputs with #bnorm_use_global_stats, else outputs of training;
/// - SCALE, SHIFT and SRC_1 (described like dst), where the flags ask for them;
/// - WORKSPACE, an output of training with a flag's ReLU. It is optional with a residual and then
///   a ReLU or a clip, and with a leaky ReLU or a clip alone;
/// - INV_STD, RUNNING_MEAN, RUNNING_VARIANCE and BATCH_WEIGHT, where the flags ask for them.
///
/// #bnorm_phase_reduce takes only SRC and the output MOMENTS. #bnorm_phase_apply takes MOMENTS as a
/// further input.
BNORM_API bnorm_status_t bnorm_batch_normalization_forward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t src_desc, const_bnorm_memory_desc_t dst_desc, float epsilon,
    unsigned flags, const_bnorm_primitive_attr_t attr);

/// Describes the gradients of a batch normalization.
///
/// `prop_kind` is #bnorm_backward or #bnorm_backward_data, which mean the same. Gradients of format
/// `any` follow src.
///
/// `hint_fwd_pd` is the training pass, and may be null unless a flag needs a workspace. Pass its
/// flags and its post-op, because a hint with another gradient is #bnorm_unimplemented. Unless the
/// hint has a workspace, the post-op's input is computed again from src. It may be a ReLU, a clip,
/// ELU, swish, either GELU, mish or hardswish. The arguments at execution are:
/// - SRC, MEAN, VARIANCE or INV_STD, and DIFF_DST; SCALE and WORKSPACE as the flags ask;
/// - SHIFT, if the flags have it and a post-op's input is computed again;
/// - the output DIFF_SRC, which may be the same memory as DIFF_DST;
/// - the outputs DIFF_SCALE, DIFF_SHIFT and DIFF_SRC_1 (described like diff_dst), as the flags ask.
///
/// Any of these outputs may be left out, with the work that only it needs, if one remains.
/// #bnorm_phase_reduce writes GRADIENT_SUMS in place of DIFF_SRC and DIFF_SRC_1, and
/// #bnorm_phase_apply reads it.
BNORM_API bnorm_status_t bnorm_batch_normalization_backward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t diff_src_desc, const_bnorm_memory_desc_t diff_dst_desc,
    const_bnorm_memory_desc_t src_desc, float epsilon, unsigned flags,
    const_bnorm_primitive_desc_t hint_fwd_pd, const_bnorm_primitive_attr_t attr);

/// Returns the status that bnorm_batch_normalization_forward_primitive_desc_create() would, and
/// leaves nothing to destroy. If it is not success, bnorm_get_last_error() says why. Not in oneDNN.
BNORM_API bnorm_status_t bnorm_batch_normalization_forward_check_support(
    bnorm_engine_t engine, bnorm_prop_kind_t prop_kind, const_bnorm_memory_desc_t src_desc,
    const_bnorm_memory_desc_t dst_desc, float epsilon, unsigned flags,
    const_bnorm_primitive_attr_t attr);

/// The same check for bnorm_batch_normalization_backward_primitive_desc_create(). Not in oneDNN.
BNORM_API bnorm_status_t bnorm_batch_normalization_backward_check_support(
    bnorm_engine_t engine, bnorm_prop_kind_t prop_kind, const_bnorm_memory_desc_t diff_src_desc,
    const_bnorm_memory_desc_t diff_dst_desc, const_bnorm_memory_desc_t src_desc, float epsilon,
    unsigned flags, const_bnorm_primitive_desc_t hint_fwd_pd, const_bnorm_primitive_attr_t attr);

/// Describes the step between the two phases of a forward pass: it turns SHARD_MOMENTS into the
/// MOMENTS of the whole batch. Shards may differ in size, or be empty. Not in oneDNN.
BNORM_API bnorm_status_t bnorm_moments_merge_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_dim_t shards,
    bnorm_dim_t channels, const_bnorm_primitive_attr_t attr);

/// Describes folding an inference batch normalization into the convolution or linear layer before
/// it. It runs on a CPU engine. Not in oneDNN.
///
/// `channel_axis` of the weights counts a group's output channels, and `group_axis` holds `groups`
/// equal parts. If they are one axis, it counts all channels. `flags` may have #bnorm_use_scale,
/// #bnorm_use_shift, #bnorm_use_inv_std and #bnorm_use_global_stats, which is implied. The
/// arguments at execution are:
/// - WEIGHTS, and BIAS if the layer has one; MEAN, VARIANCE, SCALE and SHIFT as for inference;
/// - FOLDED_WEIGHTS and FOLDED_BIAS, which may be the same memories as WEIGHTS and BIAS.
BNORM_API bnorm_status_t bnorm_folding_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine,
    const_bnorm_memory_desc_t weights_desc, bnorm_data_type_t bias_data_type, int channel_axis,
    int group_axis, bnorm_dim_t groups, float epsilon, unsigned flags,
    const_bnorm_primitive_attr_t attr);

/// @}
/// @name Group normalization
/// Data is N x C x any further axes. The C channels of each sample make `groups` equal groups, and
/// each is normalized by its own statistics, which are N x groups and dense. Scale, shift and their
/// gradients have C values. With `groups` = C this is instance normalization. Attributes can name
/// other reduced axes, if two are left: the first has the samples, and the second the channels.
///
/// The flags are #bnorm_use_global_stats, #bnorm_use_scale, #bnorm_use_shift, #bnorm_use_inv_std,
/// #bnorm_use_unrounded_sum and those of running statistics. Running statistics have a value for
/// each group, and move towards the average of the samples' statistics. Forward, src and dst may
/// also have 8-bit types. There is no workspace. Everything else is as for batch normalization.
/// @{

/// Describes `dst = scale * (src - mean) / sqrt(variance + epsilon) + shift` for each group.
BNORM_API bnorm_status_t bnorm_group_normalization_forward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t src_desc, const_bnorm_memory_desc_t dst_desc, bnorm_dim_t groups,
    float epsilon, unsigned flags, const_bnorm_primitive_attr_t attr);

/// Describes the gradients of a group normalization. The hint may be null.
BNORM_API bnorm_status_t bnorm_group_normalization_backward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t diff_src_desc, const_bnorm_memory_desc_t diff_dst_desc,
    const_bnorm_memory_desc_t src_desc, bnorm_dim_t groups, float epsilon, unsigned flags,
    const_bnorm_primitive_desc_t hint_fwd_pd, const_bnorm_primitive_attr_t attr);

/// @}
/// @name Layer normalization
/// Each row, along the last axis of data in any float type, is normalized by its own statistics.
/// Scale, shift and their gradients have one dense value for each element of a row. Attributes can
/// choose other axes. Forward, src and dst may also have 8-bit types. There is no workspace.
///
/// `stat_desc` describes the statistics, which have the dims of src without the reduced axes. If it
/// is null, zero or of format `any`, they follow the order of src, or backward that of diff_src.
/// The flags are #bnorm_use_global_stats, #bnorm_use_scale, #bnorm_use_shift, #bnorm_rms_norm,
/// which takes no MEAN, #bnorm_use_inv_std, #bnorm_add_one_to_scale and #bnorm_use_unrounded_sum.
/// Everything else is as for batch normalization.
///
/// The `_v2` forms take the types of scale and shift and of their gradients. The default, which
/// #bnorm_data_type_undef also gives, is f64 for f64 src and otherwise f32, as for the statistics.
/// @{

/// Describes `dst = scale * (src - mean) / sqrt(variance + epsilon) + shift` for each row.
///
/// The flag #bnorm_rms_norm makes it RMS normalization, which takes the mean to be 0. To add a
/// residual first, see bnorm_primitive_attr_set_residual(). `examples/decoder.c` does both.
BNORM_API bnorm_status_t bnorm_layer_normalization_forward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t src_desc, const_bnorm_memory_desc_t dst_desc,
    const_bnorm_memory_desc_t stat_desc, float epsilon, unsigned flags,
    const_bnorm_primitive_attr_t attr);
/// @copydoc bnorm_layer_normalization_forward_primitive_desc_create
BNORM_API bnorm_status_t bnorm_layer_normalization_forward_primitive_desc_create_v2(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t src_desc, const_bnorm_memory_desc_t dst_desc,
    const_bnorm_memory_desc_t stat_desc, bnorm_data_type_t scale_shift_data_type, float epsilon,
    unsigned flags, const_bnorm_primitive_attr_t attr);

/// Describes the gradients of a layer normalization. The hint may be null.
BNORM_API bnorm_status_t bnorm_layer_normalization_backward_primitive_desc_create(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t diff_src_desc, const_bnorm_memory_desc_t diff_dst_desc,
    const_bnorm_memory_desc_t src_desc, const_bnorm_memory_desc_t stat_desc, float epsilon,
    unsigned flags, const_bnorm_primitive_desc_t hint_fwd_pd, const_bnorm_primitive_attr_t attr);
/// @copydoc bnorm_layer_normalization_backward_primitive_desc_create
BNORM_API bnorm_status_t bnorm_layer_normalization_backward_primitive_desc_create_v2(
    bnorm_primitive_desc_t *primitive_desc, bnorm_engine_t engine, bnorm_prop_kind_t prop_kind,
    const_bnorm_memory_desc_t diff_src_desc, const_bnorm_memory_desc_t diff_dst_desc,
    const_bnorm_memory_desc_t src_desc, const_bnorm_memory_desc_t stat_desc,
    bnorm_data_type_t diff_scale_shift_data_type, bnorm_data_type_t scale_shift_data_type,
    float epsilon, unsigned flags, const_bnorm_primitive_desc_t hint_fwd_pd,
    const_bnorm_primitive_attr_t attr);

/// @}
/// @name Reorder
/// @{

/// Describes a copy from FROM to TO between any two layouts and types of the same sizes.
///
/// Values round to nearest even, once. Integers and 8-bit floats saturate, and NaN becomes integer
/// 0. The padding of a blocked destination is set to zero. `attr` may be null.
///
/// Sizes and strides may be #BNORM_RUNTIME_DIM_VAL. The first execution on each shape then plans
/// the copy, which allocates, and the primitive keeps its last 16 plans.
BNORM_API bnorm_status_t bnorm_reorder_primitive_desc_create(
    bnorm_primitive_desc_t *reorder_primitive_desc, const_bnorm_memory_desc_t src_desc,
    bnorm_engine_t src_engine, const_bnorm_memory_desc_t dst_desc, bnorm_engine_t dst_engine,
    const_bnorm_primitive_attr_t attr);

/// @}
/// @name Primitive descriptors and primitives
/// @{

/// Moves a descriptor on to the next implementation that accepts its problem. When there is none
/// it keeps the current one and returns #bnorm_last_impl_reached, as a clone does at once.
BNORM_API bnorm_status_t bnorm_primitive_desc_next_impl(bnorm_primitive_desc_t primitive_desc);

/// Copies a primitive descriptor with its current implementation.
BNORM_API bnorm_status_t bnorm_primitive_desc_clone(
    bnorm_primitive_desc_t *primitive_desc, const_bnorm_primitive_desc_t existing_primitive_desc);

/// Gets the attributes that a descriptor was created with.
BNORM_API bnorm_status_t bnorm_primitive_desc_get_attr(const_bnorm_primitive_desc_t primitive_desc,
                                                       const_bnorm_primitive_attr_t *attr);

/// Reads a property. #bnorm_query_t lists the questions and the type of each answer; any other
/// is #bnorm_unimplemented. A tensor that plays no part has the zero descriptor.
BNORM_API bnorm_status_t bnorm_primitive_desc_query(const_bnorm_primitive_desc_t primitive_desc,
                                                    bnorm_query_t what, int index, void *result);

/// Answers a `bnorm_query_*_md` question, or returns null on failure.
BNORM_API const_bnorm_memory_desc_t bnorm_primitive_desc_query_md(
    const_bnorm_primitive_desc_t primitive_desc, bnorm_query_t what, int index);

/// Answers a `bnorm_query_*_s32` question, or returns 0 on failure.
BNORM_API int bnorm_primitive_desc_query_s32(const_bnorm_primitive_desc_t primitive_desc,
                                             bnorm_query_t what, int index);

/// Releases a primitive descriptor.
BNORM_API bnorm_status_t bnorm_primitive_desc_destroy(bnorm_primitive_desc_t primitive_desc);

/// Creates a primitive, with its scratchpad unless the caller provides that, and on a GPU with its
/// compiled programs.
///
/// An execution may still allocate. On a CPU it borrows buffers for each of its threads from a pool
/// of the process, which grows when it has too few. One that finds the scratchpad in use borrows or
/// allocates as much, and so may a very large mask or a variance that must be found again. A
/// reorder with runtime sizes plans each new shape when it meets it.
BNORM_API bnorm_status_t bnorm_primitive_create(bnorm_primitive_t *primitive,
                                                const_bnorm_primitive_desc_t primitive_desc);

/// Creates a primitive as bnorm_primitive_create() does, but takes its compiled programs from a
/// blob that bnorm_primitive_get_cache_blob() gave. A blob that is damaged, or whose descriptor had
/// another #bnorm_query_cache_blob_id, gives #bnorm_invalid_arguments. The id changes with the
/// device, its driver and the version of this library. A CPU engine gives #bnorm_unimplemented.
BNORM_API bnorm_status_t bnorm_primitive_create_from_cache_blob(
    bnorm_primitive_t *primitive, const_bnorm_primitive_desc_t primitive_desc, size_t size,
    const uint8_t *cache_blob);

/// Gets the compiled programs of a primitive. With a null `cache_blob` it writes their size to
/// `size`, which must otherwise hold that. A CPU engine gives #bnorm_unimplemented, and so does a
/// reorder with runtime sizes.
BNORM_API bnorm_status_t bnorm_primitive_get_cache_blob(const_bnorm_primitive_t primitive,
                                                        size_t *size, uint8_t *cache_blob);

/// Runs a primitive on a stream of its engine. Several threads may run one primitive at once.
///
/// Each argument that the primitive uses must be given once and match its descriptor, or be
/// the parent of a submemory. An output may share no byte with another argument, except exactly in
/// place where the primitive allows it. Arguments that the primitive does not use are ignored.
BNORM_API bnorm_status_t bnorm_primitive_execute(const_bnorm_primitive_t primitive,
                                                 bnorm_stream_t stream, int nargs,
                                                 const bnorm_exec_arg_t *args);

/// Ours. Runs a normalization of a CPU engine, or a part of it, on the calling thread. It takes
/// plain pointers to tensors that lie as the primitive's descriptors say, and no scratchpad. Any
/// threads may call it with one primitive at once.
///
/// `samples` is the product of the sizes that src_desc leaves to run time, and so 1 if it has none.
/// The work is cut into `parts`, of which this call does number `part`. The parts may run in any
/// order or at once, none waits for another, and together they give the bits of one whole call.
/// Several parts of a backward pass, of group normalization with running statistics, or of a pass
/// with a workspace or a padded output, give #bnorm_unimplemented.
BNORM_API bnorm_status_t bnorm_primitive_execute_direct(const_bnorm_primitive_t primitive,
                                                        int nargs, const bnorm_direct_arg_t *args,
                                                        bnorm_dim_t samples, int part, int parts);

/// Gets the descriptor of a primitive.
BNORM_API bnorm_status_t bnorm_primitive_get_primitive_desc(
    const_bnorm_primitive_t primitive, const_bnorm_primitive_desc_t *primitive_desc);

/// Releases a primitive.
BNORM_API bnorm_status_t bnorm_primitive_destroy(bnorm_primitive_t primitive);

/// @}
/// @name Service
/// @{

/// Returns why the calling thread's latest failed call failed, or "" if none has. The text stays
/// until that thread's next failure. Not in oneDNN.
BNORM_API const char *bnorm_get_last_error(void);

/// Describes the loaded library.
BNORM_API const bnorm_version_t *bnorm_version(void);

/// Sets what is printed to stdout, overriding the environment variable `BNORM_VERBOSE`: 0 nothing;
/// 1 failures, and each execution with its implementation and time; 2 also each implementation
/// chosen, and why those before it declined.
BNORM_API bnorm_status_t bnorm_set_verbose(int level);

/// Limits the x86 instructions that kernels use, overriding the environment variable
/// `BNORM_MAX_CPU_ISA`. It works once, before the limit is first needed.
BNORM_API bnorm_status_t bnorm_set_max_cpu_isa(bnorm_cpu_isa_t isa);

/// Returns the highest level that the CPU has, the limit allows and bnorm tells apart, and fixes
/// the limit. It is #bnorm_cpu_isa_default off x86.
BNORM_API bnorm_cpu_isa_t bnorm_get_effective_cpu_isa(void);

/// @}
/// @name Settings that change nothing here
/// Programs written for oneDNN call these whatever their primitives are. bnorm generates no code on
/// a CPU and needs no cache of primitives, so it only checks the values, and keeps those that have
/// a getter.
/// @{

/// Gets or sets the hints, of which there are none at first.
BNORM_API bnorm_cpu_isa_hints_t bnorm_get_cpu_isa_hints(void);
/// @copydoc bnorm_get_cpu_isa_hints
BNORM_API bnorm_status_t bnorm_set_cpu_isa_hints(bnorm_cpu_isa_hints_t isa_hints);
/// Gets or sets the mode that new attributes start with.
BNORM_API bnorm_status_t bnorm_get_default_fpmath_mode(bnorm_fpmath_mode_t *mode);
/// @copydoc bnorm_get_default_fpmath_mode
BNORM_API bnorm_status_t bnorm_set_default_fpmath_mode(bnorm_fpmath_mode_t mode);
/// Gets or sets the capacity, which is 1024 at first and may not be negative.
BNORM_API bnorm_status_t bnorm_get_primitive_cache_capacity(int *capacity);
/// @copydoc bnorm_get_primitive_cache_capacity
BNORM_API bnorm_status_t bnorm_set_primitive_cache_capacity(int capacity);
/// Takes any value.
BNORM_API bnorm_status_t bnorm_set_jit_dump(int enable);
/// Takes any combination of `BNORM_JIT_PROFILE_*` values.
BNORM_API bnorm_status_t bnorm_set_jit_profiling_flags(unsigned flags);
/// Ignores `dir`, which may be null.
BNORM_API bnorm_status_t bnorm_set_jit_profiling_jitdumpdir(const char *dir);

/// @}
/// @name Names of values
/// Each returns the name of its argument as a static string, also for a value that it does not
/// know.
/// @{
BNORM_API const char *bnorm_status2str(bnorm_status_t v);
BNORM_API const char *bnorm_dt2str(bnorm_data_type_t v);
BNORM_API const char *bnorm_fmt_kind2str(bnorm_format_kind_t v);
BNORM_API const char *bnorm_fmt_tag2str(bnorm_format_tag_t v);
BNORM_API const char *bnorm_engine_kind2str(bnorm_engine_kind_t v);
BNORM_API const char *bnorm_prop_kind2str(bnorm_prop_kind_t v);
BNORM_API const char *bnorm_prim_kind2str(bnorm_primitive_kind_t v);
BNORM_API const char *bnorm_alg_kind2str(bnorm_alg_kind_t v);
BNORM_API const char *bnorm_scratchpad_mode2str(bnorm_scratchpad_mode_t v);
BNORM_API const char *bnorm_fpmath_mode2str(bnorm_fpmath_mode_t v);
BNORM_API const char *bnorm_accumulation_mode2str(bnorm_accumulation_mode_t v);
BNORM_API const char *bnorm_rounding_mode2str(bnorm_rounding_mode_t v);
BNORM_API const char *bnorm_quantization_mode2str(bnorm_quantization_mode_t v);
BNORM_API const char *bnorm_cpu_isa2str(bnorm_cpu_isa_t v);
BNORM_API const char *bnorm_cpu_isa_hints2str(bnorm_cpu_isa_hints_t v);
/// Returns the name of a `BNORM_RUNTIME_*` value.
BNORM_API const char *bnorm_runtime2str(unsigned v);
/// @}

#ifdef __cplusplus
}
#endif

#endif
