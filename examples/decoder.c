/* One step of a quantized decoder, in one pass: add a block's output to the residual stream, take
 * the RMS normalization of that, and write it as int8 with a scale for each token. */
#include <bnorm.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void check(bnorm_status_t status) {
    if (status == bnorm_success) return;
    fprintf(stderr, "%s: %s\n", bnorm_status2str(status), bnorm_get_last_error());
    exit(EXIT_FAILURE);
}

/* Wraps a buffer as the argument that the descriptor expects. */
static bnorm_exec_arg_t wrap(const_bnorm_primitive_desc_t desc, bnorm_engine_t engine, int arg,
                             void *buffer) {
    bnorm_exec_arg_t wrapped = {arg, NULL};
    check(bnorm_memory_create(&wrapped.memory,
                              bnorm_primitive_desc_query_md(desc, bnorm_query_exec_arg_md, arg),
                              engine, buffer));
    return wrapped;
}

int main(void) {
    enum { tokens = 2, width = 4 };
    const bnorm_dims_t dims = {tokens, width};
    float block_output[tokens][width] = {{1, 1, 2, -4}, {0, 3, 0, 1}};
    float residual[tokens][width] = {{0, 1, 3, -4}, {3, 0, 3, 1}};
    float weight[width] = {1, 1, 1, 1};
    int8_t quantized[tokens][width];
    float scales[tokens];

    bnorm_engine_t engine = NULL;
    bnorm_stream_t stream = NULL;
    bnorm_memory_desc_t floats = NULL;
    bnorm_memory_desc_t bytes = NULL;
    check(bnorm_engine_create(&engine, bnorm_cpu, 0));
    check(bnorm_stream_create(&stream, engine, bnorm_stream_default_flags));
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
    const bnorm_exec_arg_t args[count] = {wrap(desc, engine, BNORM_ARG_SRC, block_output),
                                          wrap(desc, engine, BNORM_ARG_RESIDUAL, residual),
                                          wrap(desc, engine, BNORM_ARG_SUM, residual),
                                          wrap(desc, engine, BNORM_ARG_SCALE, weight),
                                          wrap(desc, engine, BNORM_ARG_DST, quantized),
                                          wrap(desc, engine, BNORM_ARG_ROW_SCALES, scales)};
    check(bnorm_primitive_execute(step, stream, count, args));
    check(bnorm_stream_wait(stream));
    for (int i = 0; i < tokens; ++i) {
        printf("residual");
        for (int j = 0; j < width; ++j) printf(" %g", residual[i][j]);
        printf(", int8");
        for (int j = 0; j < width; ++j) printf(" %d", quantized[i][j]);
        printf(", scale %.5f\n", scales[i]);
    }

    for (int i = 0; i < count; ++i) bnorm_memory_destroy(args[i].memory);
    bnorm_primitive_destroy(step);
    bnorm_primitive_desc_destroy(desc);
    bnorm_primitive_attr_destroy(attr);
    bnorm_memory_desc_destroy(bytes);
    bnorm_memory_desc_destroy(floats);
    bnorm_stream_destroy(stream);
    bnorm_engine_destroy(engine);
    return EXIT_SUCCESS;
}
