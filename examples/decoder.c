/* One step of a quantized decoder, in one pass: add a block's output to the residual stream, take
 * the RMS normalization of that, and write it as int8 with a scale for each token. One primitive
 * serves any number of tokens, and runs on plain pointers and on the calling thread. */
#include <bnorm.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void check(bnorm_status_t status) {
    if (status == bnorm_success) return;
    fprintf(stderr, "%s: %s\n", bnorm_status2str(status), bnorm_get_last_error());
    exit(EXIT_FAILURE);
}

int main(void) {
    enum { tokens = 2, width = 4 };
    const bnorm_dims_t dims = {BNORM_RUNTIME_DIM_VAL, width};
    float block_output[tokens][width] = {{1, 1, 2, -4}, {0, 3, 0, 1}};
    float residual[tokens][width] = {{0, 1, 3, -4}, {3, 0, 3, 1}};
    float weight[width] = {1, 1, 1, 1};
    int8_t quantized[tokens][width] = {{0}};
    float scales[tokens] = {0};

    bnorm_engine_t engine = NULL;
    bnorm_memory_desc_t floats = NULL;
    bnorm_memory_desc_t bytes = NULL;
    check(bnorm_engine_create(&engine, bnorm_cpu, 0));
    check(bnorm_memory_desc_create_with_tag(&floats, 2, dims, bnorm_f32, bnorm_ab));
    check(bnorm_memory_desc_create_with_tag(&bytes, 2, dims, bnorm_s8, bnorm_ab));

    /* A residual with no bias, whose sum is written; and row scales with no upper bound. */
    bnorm_primitive_attr_t attr = NULL;
    check(bnorm_primitive_attr_create(&attr));
    check(bnorm_primitive_attr_set_residual(attr, floats, NULL, floats));
    check(bnorm_primitive_attr_set_row_scales(attr, 1, INFINITY));

    bnorm_primitive_desc_t desc = NULL;
    bnorm_primitive_t step = NULL;
    check(bnorm_layer_normalization_forward_primitive_desc_create(
        &desc, engine, bnorm_forward_inference, floats, bytes, NULL, 1e-6F,
        bnorm_rms_norm | bnorm_use_scale, attr));
    check(bnorm_primitive_create(&step, desc));

    /* The sum takes the place of the residual. */
    enum { count = 6 };
    const bnorm_direct_arg_t args[count] = {
        {BNORM_ARG_SRC, block_output}, {BNORM_ARG_RESIDUAL, residual},
        {BNORM_ARG_SUM, residual},     {BNORM_ARG_SCALE, weight},
        {BNORM_ARG_DST, quantized},    {BNORM_ARG_ROW_SCALES, scales}};
    check(bnorm_primitive_execute_direct(step, count, args, tokens, 0, 1)); /* Part 0 of 1. */
    for (int i = 0; i < tokens; ++i) {
        printf("residual");
        for (int j = 0; j < width; ++j) printf(" %g", residual[i][j]);
        printf(", int8");
        for (int j = 0; j < width; ++j) printf(" %d", quantized[i][j]);
        printf(", scale %.5f\n", scales[i]);
    }

    bnorm_primitive_destroy(step);
    bnorm_primitive_desc_destroy(desc);
    bnorm_primitive_attr_destroy(attr);
    bnorm_memory_desc_destroy(bytes);
    bnorm_memory_desc_destroy(floats);
    bnorm_engine_destroy(engine);
    return EXIT_SUCCESS;
}
