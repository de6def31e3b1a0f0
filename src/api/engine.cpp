// Engines and streams.
#include "common/runtime/engine.hpp"

#include "api/boundary.hpp"
#include "cpu/engine.hpp"
#include "cpu/platform/threads.hpp"

#if BNORM_GPU_RUNTIME == BNORM_RUNTIME_OCL
#include "gpu/runtime/device.hpp"
#include "gpu/runtime/engine.hpp"
#endif

using namespace bnorm::impl;

namespace {

#if BNORM_GPU_RUNTIME == BNORM_RUNTIME_OCL
size_t count_gpus() { return gpu::devices().usable.size(); }
std::string why_no_more_gpus() { return gpu::devices().objections; }
std::shared_ptr<Engine> create_gpu_engine(size_t index) {
    return std::make_shared<gpu::GpuEngine>(gpu::devices().usable[index], nullptr);
}
#else
size_t count_gpus() { return 0; }
std::string why_no_more_gpus() { return "this build has no OpenCL engine"; }
std::shared_ptr<Engine> create_gpu_engine(size_t /*index*/) {
    fail(bnorm_unimplemented, "this build has no OpenCL engine");
}
#endif

}  // namespace

size_t bnorm_engine_get_count(bnorm_engine_kind_t kind) {
    size_t count = kind == bnorm_cpu ? 1 : 0;
    if (kind != bnorm_gpu) return count;
    guard([&] {
        count = count_gpus();
        require_support(count > 0, "there is no GPU engine: ", why_no_more_gpus());
    });
    return count;
}

bnorm_status_t bnorm_engine_create(bnorm_engine_t *engine, bnorm_engine_kind_t kind, size_t index) {
    return guard([&] {
        bnorm_engine_t &handle = BNORM_NON_NULL(engine);
        require(kind == bnorm_cpu || kind == bnorm_gpu, "kind is ", static_cast<int>(kind),
                "; it must be bnorm_cpu or bnorm_gpu");
        const size_t count = kind == bnorm_cpu ? 1 : count_gpus();
        const std::string why = kind == bnorm_cpu ? "" : why_no_more_gpus();
        require(index < count, "index is ", index, "; it must be below the number of ",
                bnorm_engine_kind2str(kind), " engines, ", count, why.empty() ? "" : ": ", why);
        handle = hand_over(kind == bnorm_cpu ? cpu::create_engine() : create_gpu_engine(index));
    });
}

bnorm_status_t bnorm_engine_get_kind(bnorm_engine_t engine, bnorm_engine_kind_t *kind) {
    return guard([&] { BNORM_NON_NULL(kind) = BNORM_NON_NULL(engine).kind(); });
}

bnorm_status_t bnorm_engine_destroy(bnorm_engine_t engine) {
    if (engine != nullptr) {
        const std::shared_ptr<Engine> released = std::move(engine->callers_reference);
    }
    return bnorm_success;
}

bnorm_status_t bnorm_stream_create(bnorm_stream_t *stream, bnorm_engine_t engine, unsigned flags) {
    return guard([&] {
        bnorm_stream_t &handle = BNORM_NON_NULL(stream);
        constexpr unsigned known_flags =
            bnorm_stream_in_order | bnorm_stream_out_of_order | bnorm_stream_calling_thread;
        require((flags & ~known_flags) == 0, "flags is ", flags,
                "; it must be one of bnorm_stream_flags_t");
        require(BNORM_NON_NULL(engine).kind() == bnorm_cpu ||
                    (flags & bnorm_stream_calling_thread) == 0,
                "engine is a GPU engine; bnorm_stream_calling_thread needs a CPU engine");
        handle = engine->create_stream(flags).release();
    });
}

bnorm_status_t bnorm_stream_create_with_threadpool(bnorm_stream_t *stream, bnorm_engine_t engine,
                                                   const bnorm_threadpool_t *threadpool) {
    return guard([&] {
        bnorm_stream_t &handle = BNORM_NON_NULL(stream);
        require(BNORM_NON_NULL(engine).kind() == bnorm_cpu,
                "engine is a GPU engine; a threadpool needs a CPU engine");
        require(BNORM_NON_NULL(threadpool).get_num_threads && threadpool->parallel_for,
                "threadpool has a null function; it needs both get_num_threads and parallel_for");
        auto created = std::make_unique<cpu::CpuStream>(*engine);
        created->pool = *threadpool;
        handle = created.release();
    });
}

bnorm_status_t bnorm_stream_get_engine(const_bnorm_stream_t stream, bnorm_engine_t *engine) {
    return guard([&] { BNORM_NON_NULL(engine) = BNORM_NON_NULL(stream).engine.get(); });
}

bnorm_status_t bnorm_stream_wait(bnorm_stream_t stream) {
    return guard([&] { BNORM_NON_NULL(stream).wait(); });
}

bnorm_status_t bnorm_stream_destroy(bnorm_stream_t stream) { return destroy(stream); }
