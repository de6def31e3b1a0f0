#include "tensors.hpp"

#include <algorithm>
#include <random>

namespace bench {

using bnorm::memory;

Tensors::Tensors(const Problem &problem, const bnorm::engine &device) {
    const memory::dims &dims = problem.shape.dims;
    const memory::desc data(dims, static_cast<memory::data_type>(problem.type),
                            static_cast<memory::format_tag>(problem.tag));
    data_bytes_ = data.get_size();

    std::minstd_rand random(1);
    const auto host_kind = bnorm::engine::kind::cpu;
    const bnorm::engine cpu = device.get_kind() == host_kind ? device : bnorm::engine(host_kind, 0);
    bnorm::stream queue(device);
    // Outputs are filled too, so that their pages exist before the clock starts.
    const auto add = [&](std::initializer_list<int> ids, const memory::desc &md, float low,
                         float high) {
        const memory values({md.get_dims(), memory::data_type::f32, memory::dims()}, cpu);
        std::generate_n(static_cast<float *>(values.get_data_handle()),
                        values.get_desc().get_size() / sizeof(float),
                        [&] { return std::uniform_real_distribution<float>(low, high)(random); });
        for (const int id : ids) {
            const memory &tensor = memories_.emplace_back(md, device);
            bnorm::reorder(values, tensor).execute(queue, values, tensor);
            buffers_[id] = tensor.get_data_handle();
        }
        queue.wait();
    };
    add({BNORM_ARG_SRC, BNORM_ARG_DST}, data, -1, 3);
    add({BNORM_ARG_DIFF_DST}, data, -1, 1);
    add({BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_SCALE, BNORM_ARG_SHIFT, BNORM_ARG_DIFF_SCALE,
         BNORM_ARG_DIFF_SHIFT},
        {{dims[1]}, memory::data_type::f32, memory::format_tag::x}, 0.5F, 1.5F);
    // No library's mask is larger than the data.
    if ((problem.flags & (bnorm_fuse_norm_relu | bnorm_fuse_norm_add_relu)) != 0) {
        add({BNORM_ARG_WORKSPACE, BNORM_ARG_DIFF_SRC_1}, data, 0, 1);
    }
    buffers_[BNORM_ARG_SRC_1] = buffers_[BNORM_ARG_DIFF_DST];
    buffers_[BNORM_ARG_DIFF_SRC] = buffers_[BNORM_ARG_DST];
}

}  // namespace bench
