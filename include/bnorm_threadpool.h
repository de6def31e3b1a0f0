/// @file
/// Running on the caller's `threadpool_iface`, under the names of oneDNN's `threadpool_interop`.
///
/// These work in every build. They pass a C++ object, so the program and the library must use the
/// same C++ standard library; bnorm_stream_create_with_threadpool() has no such need.

#ifndef BNORM_THREADPOOL_H
#define BNORM_THREADPOOL_H

#include "bnorm.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Creates a stream on a CPU engine whose executions run on `threadpool`, which points to a
/// bnorm::threadpool_interop::threadpool_iface that outlives them. Null gives an ordinary stream.
/// An execution has finished when it returns, even if the pool is asynchronous.
BNORM_API bnorm_status_t bnorm_threadpool_interop_stream_create(bnorm_stream_t *stream,
                                                                bnorm_engine_t engine,
                                                                void *threadpool);

/// Gets the pool that a stream was created with, or null if that function did not give it one.
BNORM_API bnorm_status_t bnorm_threadpool_interop_stream_get_threadpool(bnorm_stream_t stream,
                                                                        void **threadpool);

/// Gets or sets, for the calling thread, how many threads a stream without a pool uses. It has
/// that effect in a #BNORM_RUNTIME_THREADPOOL build, and is only recorded in the others.
BNORM_API bnorm_status_t bnorm_threadpool_interop_get_max_concurrency(int *max_concurrency);
/// @copydoc bnorm_threadpool_interop_get_max_concurrency
BNORM_API bnorm_status_t bnorm_threadpool_interop_set_max_concurrency(int max_concurrency);

#ifdef __cplusplus
}
#endif

#endif
