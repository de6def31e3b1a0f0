/// @file
/// The C++ form of bnorm_threadpool.h.

#ifndef BNORM_THREADPOOL_HPP
#define BNORM_THREADPOOL_HPP

#include "bnorm.hpp"
#include "bnorm_threadpool.h"
#include "bnorm_threadpool_iface.hpp"

namespace bnorm {  // NOLINT(modernize-concat-nested-namespaces): the headers are C++11.
namespace threadpool_interop {

/// See bnorm_threadpool_interop_stream_create().
inline stream make_stream(const engine &aengine, threadpool_iface *threadpool) {
    bnorm_stream_t created = nullptr;
    detail::check(bnorm_threadpool_interop_stream_create(&created, aengine.get(), threadpool));
    return stream(created);
}

/// See bnorm_threadpool_interop_stream_get_threadpool().
inline threadpool_iface *get_threadpool(const stream &astream) {
    return static_cast<threadpool_iface *>(
        detail::ask<void *>(bnorm_threadpool_interop_stream_get_threadpool, astream.get()));
}

}  // namespace threadpool_interop
}  // namespace bnorm

#endif
