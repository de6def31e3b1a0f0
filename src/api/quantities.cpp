// The attributes that ask for scales and zero points.
#include "api/boundary.hpp"
#include "common/base/data_type.hpp"
#include "common/runtime/attributes.hpp"

using namespace bnorm::impl;

namespace {

Quantity quantity_for(int arg, int mask, int ndims, const dim_t *group_dims, bnorm_data_type_t type,
                      int is_on_host) {
    require(arg >= 0 && mask >= 0, "arg is ", arg, " and mask is ", mask,
            "; neither may be negative");
    require(ndims == 0 || ndims == 2, "ndims is ", ndims,
            "; groups have 2 sizes, or there are none");
    require(is_on_host == 0 || (mask == 0 && ndims == 0), "mask is ", mask, " and ndims is ", ndims,
            "; a value on the host needs 0 for both");
    Quantity quantity{mask, type, is_on_host != 0 ? "on the host" : nullptr};
    for (int i = 0; i < ndims; ++i) {
        const dim_t size = (&BNORM_NON_NULL(group_dims))[i];
        require(size > 0, "group_dims[", i, "] is ", size, "; it must be positive");
        if (size > 1) quantity.unsupported_form = "in groups";
    }
    return quantity;
}

}  // namespace

bnorm_status_t bnorm_primitive_attr_set_scales_mask(bnorm_primitive_attr_t attr, int arg,
                                                    int mask) {
    return bnorm_primitive_attr_set_scales(attr, arg, mask, 0, nullptr, bnorm_f32);
}

bnorm_status_t bnorm_primitive_attr_set_scales(bnorm_primitive_attr_t attr, int arg, int mask,
                                               int ndims, const bnorm_dims_t group_dims,
                                               bnorm_data_type_t data_type) {
    return bnorm_primitive_attr_set_scales_v2(attr, arg, mask, ndims, group_dims, data_type, 0);
}

bnorm_status_t bnorm_primitive_attr_set_scales_v2(bnorm_primitive_attr_t attr, int arg, int mask,
                                                  int ndims, const bnorm_dims_t group_dims,
                                                  bnorm_data_type_t data_type, int is_on_host) {
    return bnorm_primitive_attr_set_scales_v3(attr, arg, mask, ndims, group_dims, data_type,
                                              is_on_host, bnorm_quantization_mode_static_sazp);
}

bnorm_status_t bnorm_primitive_attr_set_scales_v3(bnorm_primitive_attr_t attr, int arg, int mask,
                                                  int ndims, const bnorm_dims_t group_dims,
                                                  bnorm_data_type_t data_type, int is_on_host,
                                                  bnorm_quantization_mode_t qmode) {
    return guard([&] {
        require(data_type == bnorm_f32 || data_type == bnorm_bf16 || data_type == bnorm_f16,
                "data_type is ", data_type, "; scales must be f32, bf16 or f16");
        one_of(qmode, bnorm_quantization_mode_dynamic_fp, "qmode", "bnorm_quantization_mode_t");
        require(qmode != bnorm_quantization_mode_undef,
                "qmode is undef; it must be static or dynamic");
        Quantity scales = quantity_for(arg, mask, ndims, group_dims, data_type, is_on_host);
        if (qmode != bnorm_quantization_mode_static_sazp)
            scales.unsupported_form = "in a dynamic mode";
        BNORM_NON_NULL(attr).scales[arg] = scales;
    });
}

bnorm_status_t bnorm_primitive_attr_set_zero_points_mask(bnorm_primitive_attr_t attr, int arg,
                                                         int mask) {
    return bnorm_primitive_attr_set_zero_points(attr, arg, mask, 0, nullptr, bnorm_s32);
}

bnorm_status_t bnorm_primitive_attr_set_zero_points(bnorm_primitive_attr_t attr, int arg, int mask,
                                                    int ndims, const bnorm_dims_t group_dims,
                                                    bnorm_data_type_t data_type) {
    return bnorm_primitive_attr_set_zero_points_v2(attr, arg, mask, ndims, group_dims, data_type,
                                                   0);
}

bnorm_status_t bnorm_primitive_attr_set_zero_points_v2(bnorm_primitive_attr_t attr, int arg,
                                                       int mask, int ndims,
                                                       const bnorm_dims_t group_dims,
                                                       bnorm_data_type_t data_type,
                                                       int is_on_host) {
    return guard([&] {
        require(is_integer(data_type), "data_type is ", data_type,
                "; zero points must be s32, s8 or u8");
        BNORM_NON_NULL(attr).zero_points[arg] =
            quantity_for(arg, mask, ndims, group_dims, data_type, is_on_host);
    });
}
