/* Inference in C: batch normalization with stored statistics and a ReLU, in place. */
#include <bnorm.h>
#include <stdio.h>
#include <stdlib.h>

static void check(bnorm_status_t status) {
    if (status == bnorm_success) return;
    fprintf(stderr, "%s: %s\n", bnorm_status2str(status), bnorm_get_last_error());
    exit(EXIT_FAILURE);
}

int main(void) {
    /* One image of 1x4 pixels with 2 channels. Sizes are N, C, H, W in every layout. */
    enum { pixels = 4, channels = 2 };
    const bnorm_dims_t dims = {1, channels, 1, pixels};
    float image[pixels][channels] = {{1, 10}, {2, 20}, {3, 30}, {4, 40}};
    float mean[channels] = {2, 20};
    float variance[channels] = {4, 100};

    bnorm_engine_t engine = NULL;
    bnorm_stream_t stream = NULL;
    check(bnorm_engine_create(&engine, bnorm_cpu, 0));
    check(bnorm_stream_create(&stream, engine, bnorm_stream_default_flags));

    /* Describe the operation and create it, once. */
    bnorm_memory_desc_t image_desc = NULL;
    bnorm_primitive_desc_t desc = NULL;
    bnorm_primitive_t batch_norm = NULL;
    check(bnorm_memory_desc_create_with_tag(&image_desc, 4, dims, bnorm_f32, bnorm_nhwc));
    check(bnorm_batch_normalization_forward_primitive_desc_create(
        &desc, engine, bnorm_forward_inference, image_desc, image_desc, 1e-5F,
        bnorm_use_global_stats | bnorm_fuse_norm_relu, NULL));
    check(bnorm_primitive_create(&batch_norm, desc));

    /* Wrap the buffers. The descriptor knows what the statistics must look like. */
    const_bnorm_memory_desc_t statistic_desc =
        bnorm_primitive_desc_query_md(desc, bnorm_query_exec_arg_md, BNORM_ARG_MEAN);
    bnorm_memory_t image_memory = NULL;
    bnorm_memory_t mean_memory = NULL;
    bnorm_memory_t variance_memory = NULL;
    check(bnorm_memory_create(&image_memory, image_desc, engine, image));
    check(bnorm_memory_create(&mean_memory, statistic_desc, engine, mean));
    check(bnorm_memory_create(&variance_memory, statistic_desc, engine, variance));

    /* Execute, as often as you like. */
    const bnorm_exec_arg_t args[] = {{BNORM_ARG_SRC, image_memory},
                                     {BNORM_ARG_DST, image_memory},
                                     {BNORM_ARG_MEAN, mean_memory},
                                     {BNORM_ARG_VARIANCE, variance_memory}};
    check(bnorm_primitive_execute(batch_norm, stream, 4, args));
    check(bnorm_stream_wait(stream));
    for (int i = 0; i < pixels; ++i) printf("(%.2f, %.2f) ", image[i][0], image[i][1]);
    printf("\n");

    bnorm_memory_destroy(variance_memory);
    bnorm_memory_destroy(mean_memory);
    bnorm_memory_destroy(image_memory);
    bnorm_primitive_destroy(batch_norm);
    bnorm_primitive_desc_destroy(desc);
    bnorm_memory_desc_destroy(image_desc);
    bnorm_stream_destroy(stream);
    bnorm_engine_destroy(engine);
    return EXIT_SUCCESS;
}
