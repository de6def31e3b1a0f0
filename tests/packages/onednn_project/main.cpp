// Runs each normalization on the program's own threads, and prints some of the results.
#include <dnnl_config.h>
#include <dnnl_version.h>

#include <dnnl.hpp>
#include <dnnl_threadpool.hpp>
#include <oneapi/dnnl/dnnl_common.hpp>

#include <cstdio>
#include <vector>

#include "dnnl_pool.hpp"

#if DNNL_VERSION_MAJOR < 3
#error "This is where the code for version 2 would go."
#endif

using namespace dnnl;
using tag = memory::format_tag;
using type = memory::data_type;

namespace {

const memory::dims dims{6, 32, 24, 24};

memory filled(const memory::desc &md, const engine &cpu) {
    memory tensor(md, cpu);
    auto *values = static_cast<float *>(tensor.get_data_handle());
    for (size_t i = 0; i < md.get_size() / sizeof(float); ++i)
        values[i] = static_cast<float>(i * i % 23) / 4 - 2;
    return tensor;
}

// One reorder serves any batch, and another takes the last sample out of it.
void print_last_sample(const char *name, const memory &tensor, stream &queue) {
    const engine cpu = queue.get_engine();
    const memory::dims any_batch{DNNL_RUNTIME_DIM_VAL, dims[1], dims[2], dims[3]};
    memory from = tensor;
    memory planar({dims, type::f32, tag::nchw}, cpu);
    reorder({cpu, {any_batch, type::f32, tag::nhwc}, cpu, {any_batch, type::f32, tag::nchw}})
        .execute(queue, from, planar);

    const memory::dims one{1, dims[1], dims[2], dims[3]};
    memory sample({one, type::f32, tag::nchw}, cpu);
    const memory::desc last = planar.get_desc().submemory_desc(one, {dims[0] - 1, 0, 0, 0});
    reorder({cpu, last, cpu, sample.get_desc()}).execute(queue, planar, sample);
    queue.wait();
    const auto *values = static_cast<const float *>(sample.get_data_handle());
    for (size_t i = 0; i < sample.get_desc().get_size() / sizeof(float); i += 97)
        std::printf("%s %.6f\n", name, values[i]);
}

template <class Desc>
void run(const char *name, const Desc &desc, stream &queue) {
    const engine cpu = queue.get_engine();
    const memory dst(desc.dst_desc(), cpu);
    primitive(desc).execute(queue, {{DNNL_ARG_SRC, filled(desc.src_desc(), cpu)},
                                    {DNNL_ARG_DST, dst},
                                    {DNNL_ARG_SCALE, filled(desc.weights_desc(), cpu)},
                                    {DNNL_ARG_SCRATCHPAD, memory(desc.scratchpad_desc(), cpu)}});
    print_last_sample(name, dst, queue);
}

}  // namespace

int main() {
    set_cpu_isa_hints(cpu_isa_hints::prefer_ymm);
    set_primitive_cache_capacity(64);
    const engine cpu(engine::kind::cpu, 0);
    Pool pool;
#if DNNL_CPU_RUNTIME == DNNL_RUNTIME_THREADPOOL
    dnnl_threadpool_interop_set_max_concurrency(pool.get_num_threads());
    stream queue = threadpool_interop::make_stream(cpu, &pool);
#else
    stream queue(cpu);
#endif

    primitive_attr attr;
    attr.set_scratchpad_mode(scratchpad_mode::user);
    attr.set_fpmath_mode(fpmath_mode::strict, false);
#if DNNL_VERSION_MINOR >= 4
    attr.set_accumulation_mode(accumulation_mode::strict);
#endif
    const memory::desc data(memory::desc(dims, type::f32, tag::nhwc).get_blob());
    const prop_kind pass = prop_kind::forward_inference;
    const normalization_flags flags = normalization_flags::use_scale;
    run("batch",
        batch_normalization_forward::primitive_desc(cpu, pass, data, data, 1e-5F, flags, attr),
        queue);
    run("layer",
        layer_normalization_forward::primitive_desc(cpu, pass, data, data, 1e-5F, flags, attr),
        queue);
    run("group",
        group_normalization_forward::primitive_desc(cpu, pass, data, data, 4, 1e-5F, flags, attr),
        queue);
    std::printf("version %d\npool %d\n", version()->major, pool.was_used() ? 1 : 0);
}
