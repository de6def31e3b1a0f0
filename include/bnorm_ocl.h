/// @file
/// Sharing OpenCL objects with bnorm, under the names of oneDNN's `ocl_interop`.
///
/// bnorm retains each object that it is given, and releases it when done. An object that a getter
/// returns is not retained for the caller. The rules at the top of bnorm.h apply.

#ifndef BNORM_OCL_H
#define BNORM_OCL_H

#ifndef CL_TARGET_OPENCL_VERSION
/// bnorm needs only OpenCL 1.2. Define this first to have a later version's declarations.
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include "bnorm.h"

#ifdef __cplusplus
extern "C" {
#endif

/// How a memory's handle refers to its buffer.
typedef enum {                     // NOLINT(modernize-use-using): this is C.
    bnorm_ocl_interop_usm = 0,     ///< A unified pointer. Always #bnorm_unimplemented.
    bnorm_ocl_interop_buffer = 1,  ///< A `cl_mem`.
} bnorm_ocl_interop_memory_kind_t;

/// Creates a GPU engine on a device of the caller's context.
BNORM_API bnorm_status_t bnorm_ocl_interop_engine_create(bnorm_engine_t *engine,
                                                         cl_device_id device, cl_context context);

/// Gets the context of a GPU engine.
BNORM_API bnorm_status_t bnorm_ocl_interop_engine_get_context(bnorm_engine_t engine,
                                                              cl_context *context);

/// Gets the device of a GPU engine.
BNORM_API bnorm_status_t bnorm_ocl_interop_get_device(bnorm_engine_t engine, cl_device_id *device);

/// Creates a stream on the caller's queue, which must be of the engine's context and device. It
/// may be in order or out of order.
BNORM_API bnorm_status_t bnorm_ocl_interop_stream_create(bnorm_stream_t *stream,
                                                         bnorm_engine_t engine,
                                                         cl_command_queue queue);

/// Gets the queue of a GPU stream.
BNORM_API bnorm_status_t bnorm_ocl_interop_stream_get_command_queue(bnorm_stream_t stream,
                                                                    cl_command_queue *queue);

/// Creates a memory. `handle` is a `cl_mem` of the engine's context, #BNORM_MEMORY_ALLOCATE or
/// #BNORM_MEMORY_NONE.
BNORM_API bnorm_status_t bnorm_ocl_interop_memory_create(
    bnorm_memory_t *memory, const_bnorm_memory_desc_t memory_desc, bnorm_engine_t engine,
    bnorm_ocl_interop_memory_kind_t memory_kind, void *handle);

/// Gets the kind of a GPU memory, which is #bnorm_ocl_interop_buffer.
BNORM_API bnorm_status_t bnorm_ocl_interop_memory_get_memory_kind(
    const_bnorm_memory_t memory, bnorm_ocl_interop_memory_kind_t *memory_kind);

/// Gets or sets the buffer of a GPU memory.
BNORM_API bnorm_status_t bnorm_ocl_interop_memory_get_mem_object(const_bnorm_memory_t memory,
                                                                 cl_mem *mem_object);
/// @copydoc bnorm_ocl_interop_memory_get_mem_object
BNORM_API bnorm_status_t bnorm_ocl_interop_memory_set_mem_object(bnorm_memory_t memory,
                                                                 cl_mem mem_object);

/// As bnorm_primitive_execute(), starting after `ndeps` events. Unless `return_event` is null it
/// gets the event of the end, which the caller must release.
BNORM_API bnorm_status_t bnorm_ocl_interop_primitive_execute(const_bnorm_primitive_t primitive,
                                                             bnorm_stream_t stream, int nargs,
                                                             const bnorm_exec_arg_t *args,
                                                             const cl_event *deps, int ndeps,
                                                             cl_event *return_event);

#ifdef __cplusplus
}
#endif

#endif
