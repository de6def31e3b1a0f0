#include "tensors.hpp"

#include <algorithm>
#include <cstring>
#include <random>

namespace bench {

using bnorm::memory;

Tensors::Tensors(const Problem &problem) {
    const memory::dims &dims = problem.shape.dims;
    const memory::desc data(dims, static_cast<memory::data_type>(problem.type),
                            static_cast<memory::format_tag>(problem.tag));
    data_bytes_ = data.get_size();

    std::minstd_rand random(1);
    const auto fill = [&](const memory &target, float low, float high) {
        const memory::desc md = target.get_desc();
        const memory plain({md.get_dims(), memory::data_type::f32, memory::dims()}, cpu_);
        std::generate_n(static_cast<float *>(plain.get_data_handle()),
                        plain.get_desc().get_size() / sizeof(float),
                        [&] { return std::uniform_real_distribution<float>(low, high)(random); });
        bnorm::reorder(plain, target).execute(bnorm::stream(cpu_), plain, target);
    };
    fill(add(BNORM_ARG_SRC, data), -1, 3);
    fill(add(BNORM_ARG_DIFF_DST, data), -1, 1);
    buffers_[BNORM_ARG_SRC_1] = buffers_[BNORM_ARG_DIFF_DST];
    buffers_[BNORM_ARG_DIFF_SRC] = add(BNORM_ARG_DST, data).get_data_handle();
    if ((problem.flags & bnorm_fuse_norm_add_relu) != 0) add(BNORM_ARG_DIFF_SRC_1, data);
    // No library's mask is larger than the data.
    if ((problem.flags & (bnorm_fuse_norm_relu | bnorm_fuse_norm_add_relu)) != 0)
        add(BNORM_ARG_WORKSPACE, data);

    for (const int id : {BNORM_ARG_MEAN, BNORM_ARG_VARIANCE, BNORM_ARG_SCALE, BNORM_ARG_SHIFT,
                         BNORM_ARG_DIFF_SCALE, BNORM_ARG_DIFF_SHIFT}) {
        fill(add(id, {{dims[1]}, memory::data_type::f32, memory::format_tag::x}), 0.5F, 1.5F);
    }
}

memory Tensors::add(int id, const memory::desc &md) {
    const memory &added = memories_.emplace_back(md, cpu_);
    buffers_[id] = added.get_data_handle();
    std::memset(buffers_[id], 0, md.get_size());
    return added;
}

}  // namespace bench
