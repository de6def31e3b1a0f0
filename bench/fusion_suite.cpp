// The fusions of the benchmark, and bnorm's descriptors for them.
#include "fusion_suite.hpp"

#include "descriptors.hpp"

namespace bench {

using namespace bnorm;

namespace {

constexpr unsigned affine = bnorm_use_scale | bnorm_use_shift;

void add_row_fusions(const Shape &shape, int type, std::vector<Fusion> &all) {
    const Problem rms{
        shape, bnorm_nc, bnorm_nc, type, type, Pass::inference, bnorm_use_scale | bnorm_rms_norm,
        true};
    Problem layer = rms;
    layer.flags = affine;
    all.insert(all.end(), {{"add rms", rms, true},
                           {"add layer", layer, true},
                           {"add rms rounded", rms, true, true},
                           {"add rms s8 rows", rms, true, false, bnorm_s8, true},
                           {"rms s8 rows", rms, false, false, bnorm_s8, true},
                           {"rms e4m3 rows", rms, false, false, bnorm_f8_e4m3, true},
                           {"rms e4m3 fixed", rms, false, false, bnorm_f8_e4m3}});
    if (type != bnorm_bf16) all.erase(all.end() - 5, all.end());
}

void add_masks(const Shape &shape, int type, std::vector<Fusion> &all) {
    using Mask = Fusion::Mask;
    for (const int tag : {bnorm_ncw, bnorm_nwc}) {
        for (const Pass pass : {Pass::training, Pass::backward}) {
            Problem batch{shape, tag, tag, type, type, pass, affine, false};
            all.push_back({"batch padded", batch, false, false, 0, false, Mask::padding});
            all.push_back({"batch scattered", batch, false, false, 0, false, Mask::scattered});
            batch.groups = shape.dims[1];
            all.push_back({"instance padded", batch, false, false, 0, false, Mask::padding});
        }
    }
}

void add_time_embeddings(const Shape &shape, int type, std::vector<Fusion> &all) {
    for (const int tag : {bnorm_nchw, bnorm_nhwc}) {
        all.push_back({"add group",
                       {shape, tag, tag, type, type, Pass::inference, affine, false, false,
                        std::max<int64_t>(shape.groups, 1)},
                       true});
    }
}

primitive_attr attributes_of(const Fusion &fusion, const memory::desc &src) {
    const memory::dims dims = src.get_dims();
    const memory::data_type type = src.get_data_type();
    primitive_attr attr;
    if (fusion.adds && fusion.problem.layer) attr.set_residual(src, {}, src);
    if (fusion.adds && !fusion.problem.layer)
        attr.set_residual({{dims[0], dims[1], 1, 1}, type, memory::format_tag::nchw});
    if (fusion.rounds) attr.set_normalized_type(type);
    attr.set_row_scales(fusion.has_row_scales);
    if (fusion.quantized_type != 0 && !fusion.has_row_scales)
        attr.set_scales_mask(BNORM_ARG_DST, 0);
    if (fusion.mask != Fusion::Mask::none)
        attr.set_mask({{dims[0], 1, dims[2]}, memory::data_type::u8, memory::format_tag::ncw});
    return attr;
}

}  // namespace

std::vector<Fusion> fusions_of(const Options &options) {
    std::vector<Fusion> all;
    for (const Shape &shape : options.shapes) {
        for (const Named<int> &type : options.types) {
            if (shape.dims.size() == 2) add_row_fusions(shape, type.value, all);
            if (shape.dims.size() == 3) add_masks(shape, type.value, all);
            if (shape.dims.size() == 4) add_time_embeddings(shape, type.value, all);
        }
    }
    return all;
}

std::pair<primitive_desc, primitive_desc> describe_fusion(const Fusion &fusion,
                                                          const engine &device) {
    Problem problem = fusion.problem;
    if (fusion.quantized_type != 0) problem.result_type = fusion.quantized_type;
    const memory::desc src(problem.shape.dims, static_cast<memory::data_type>(problem.type),
                           static_cast<memory::format_tag>(problem.tag));
    return describe_problem(problem, device, attributes_of(fusion, src));
}

}  // namespace bench
