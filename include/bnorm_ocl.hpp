/// @file
/// The C++ form of bnorm_ocl.h, which has each call's rules.

#ifndef BNORM_OCL_HPP
#define BNORM_OCL_HPP

#include <unordered_map>
#include <vector>

#include "bnorm.hpp"
#include "bnorm_ocl.h"

namespace bnorm {  // NOLINT(modernize-concat-nested-namespaces): this header is C++11.
/// Sharing OpenCL objects with bnorm.
namespace ocl_interop {

/// See #bnorm_ocl_interop_memory_kind_t.
enum class memory_kind { usm = bnorm_ocl_interop_usm, buffer = bnorm_ocl_interop_buffer };

inline bnorm_ocl_interop_memory_kind_t convert_to_c(memory_kind v) {
    return static_cast<bnorm_ocl_interop_memory_kind_t>(v);
}

/// An engine on a device of the caller's context.
inline engine make_engine(cl_device_id device, cl_context context) {
    bnorm_engine_t created = nullptr;
    detail::check(bnorm_ocl_interop_engine_create(&created, device, context));
    return engine(created);
}

/// See bnorm_ocl_interop_engine_get_context().
inline cl_context get_context(const engine &aengine) {
    return detail::ask<cl_context>(bnorm_ocl_interop_engine_get_context, aengine.get());
}

/// See bnorm_ocl_interop_get_device().
inline cl_device_id get_device(const engine &aengine) {
    return detail::ask<cl_device_id>(bnorm_ocl_interop_get_device, aengine.get());
}

/// A stream on the caller's queue.
inline stream make_stream(const engine &aengine, cl_command_queue queue) {
    bnorm_stream_t created = nullptr;
    detail::check(bnorm_ocl_interop_stream_create(&created, aengine.get(), queue));
    return stream(created);
}

/// See bnorm_ocl_interop_stream_get_command_queue().
inline cl_command_queue get_command_queue(const stream &astream) {
    return detail::ask<cl_command_queue>(bnorm_ocl_interop_stream_get_command_queue, astream.get());
}

/// A memory with a buffer of the library's, or over `buffer`.
inline memory make_memory(const memory::desc &md, const engine &aengine, memory_kind kind,
                          void *buffer = BNORM_MEMORY_ALLOCATE) {
    bnorm_memory_t created = nullptr;
    detail::check(bnorm_ocl_interop_memory_create(&created, md.get(), aengine.get(),
                                                  convert_to_c(kind), buffer));
    return memory(created);
}

/// A memory over the caller's buffer.
inline memory make_memory(const memory::desc &md, const engine &aengine, cl_mem buffer) {
    return make_memory(md, aengine, memory_kind::buffer, buffer);
}

/// See bnorm_ocl_interop_memory_get_memory_kind().
inline memory_kind get_memory_kind(const memory &amemory) {
    return static_cast<memory_kind>(detail::ask<bnorm_ocl_interop_memory_kind_t>(
        bnorm_ocl_interop_memory_get_memory_kind, amemory.get()));
}

/// See bnorm_ocl_interop_memory_get_mem_object().
inline cl_mem get_mem_object(const memory &amemory) {
    return detail::ask<cl_mem>(bnorm_ocl_interop_memory_get_mem_object, amemory.get());
}

/// See bnorm_ocl_interop_memory_set_mem_object().
inline void set_mem_object(memory &amemory, cl_mem buffer) {
    detail::check(bnorm_ocl_interop_memory_set_mem_object(amemory.get(), buffer));
}

/// Runs a primitive after `deps`. Returns the event of its end, which the caller must release.
inline cl_event execute(const primitive &aprimitive, const stream &astream,
                        const std::unordered_map<int, memory> &args,
                        const std::vector<cl_event> &deps = {}) {
    const detail::argument_list list(args);
    return detail::ask<cl_event>(bnorm_ocl_interop_primitive_execute, aprimitive.get(),
                                 astream.get(), list.size(), list.data(), deps.data(),
                                 static_cast<int>(deps.size()));
}

}  // namespace ocl_interop
}  // namespace bnorm

#endif
