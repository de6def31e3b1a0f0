#include "tensors.hpp"

#include <algorithm>
#include <random>

namespace bench {

using bnorm::memory;

Tensors::Tensors(const Problem &problem, const bnorm::engine &device) {
    const memory::dims &dims = problem.shape.dims;
    const auto tensor = [&](int type, int tag) {
        return memory::desc(dims, static_cast<memory::data_type>(type),
                            static_cast<memory::format_tag>(tag));
    };
    const memory::desc data = tensor(problem.type, problem.tag);
    const auto vector = [&](memory::dim length) {
        const bool wide = data.get_data_type() == memory::data_type::f64;
        return memory::desc({length}, wide ? memory::data_type::f64 : memory::data_type::f32,
                            memory::format_tag::x);
    };
    data_bytes_ = data.get_size();

    std::minstd_rand random(1);
    const auto host_kind = bnorm::engine::kind::cpu;
    const bool on_host = device.get_kind() == host_kind;
    const bnorm::engine cpu = on_host ? device : bnorm::engine(host_kind, 0);
    bnorm::stream queue(device);
    const auto allocate = [&](const memory::desc &md) {
        const size_t skipped =
            on_host ? problem.shape.misalignment * memory::data_type_size(md.get_data_type()) : 0;
        const memory::desc bytes({static_cast<memory::dim>(md.get_size() + skipped)},
                                 memory::data_type::u8, memory::format_tag::x);
        return memory(
            md, device,
            static_cast<char *>(memories_.emplace_back(bytes, device).get_data_handle()) + skipped);
    };
    // Outputs are filled too, so that their pages exist before the clock starts.
    const auto add = [&](std::initializer_list<int> ids, const memory::desc &md, float low,
                         float high) {
        const memory values({md.get_dims(), memory::data_type::f32, memory::dims()}, cpu);
        // Drawing is slow, so the values repeat. The period is a prime, which no shape has.
        constexpr size_t period = 1000003;
        auto *first = static_cast<float *>(values.get_data_handle());
        const size_t count = values.get_desc().get_size() / sizeof(float);
        std::generate_n(first, std::min(count, period),
                        [&] { return std::uniform_real_distribution<float>(low, high)(random); });
        for (size_t at = period; at < count; at += period)
            std::copy_n(first, std::min(count - at, period), first + at);
        for (const int id : ids) {
            const memory filled = allocate(md);
            bnorm::reorder(values, filled).execute(queue, values, filled);
            buffers_[id] = filled.get_data_handle();
        }
        queue.wait();
    };
    add({BNORM_ARG_SRC}, data, -1, 3);
    add({BNORM_ARG_DST}, tensor(problem.result_type, problem.tag), -1, 3);
    add({BNORM_ARG_DIFF_DST}, tensor(problem.type, problem.diff_dst_tag), -1, 1);
    add({BNORM_ARG_MEAN, BNORM_ARG_VARIANCE},
        vector(problem.layer ? problem.shape.elements() / dims[1]
                             : std::max(dims[1], dims[0] * problem.groups)),
        0.5F, 1.5F);
    add({BNORM_ARG_SCALE, BNORM_ARG_SHIFT, BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT,
         BNORM_ARG_RUNNING_MEAN, BNORM_ARG_RUNNING_VARIANCE},
        vector(dims[1]), 0.5F, 1.5F);
    // No library's mask is larger than the data. Pages that nobody uses cost nothing.
    for (const int id : {BNORM_ARG_WORKSPACE, BNORM_ARG_DIFF_SRC_1}) {
        if (on_host || (problem.flags & (bnorm_fuse_norm_relu | bnorm_fuse_norm_add_relu)) != 0) {
            buffers_[id] = allocate(data).get_data_handle();
        }
    }
    buffers_[BNORM_ARG_ATTR_SCALES | BNORM_ARG_DST] = buffers_[BNORM_ARG_SCALE];
    for (const int index : {0, 1})
        buffers_[BNORM_ARG_ATTR_MULTIPLE_POST_OP(index) | BNORM_ARG_SRC_1] =
            buffers_[BNORM_ARG_DIFF_DST];
    buffers_[BNORM_ARG_SRC_1] = buffers_[BNORM_ARG_DIFF_DST];
    buffers_[BNORM_ARG_DIFF_SRC] = buffers_[BNORM_ARG_DST];
}

}  // namespace bench
