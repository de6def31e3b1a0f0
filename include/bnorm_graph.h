/// @file
/// The graph API: describe a model's ops, and get back fused normalizations to run here and every
/// other op to run yourself. It follows the conventions of bnorm.h. Nothing in it is oneDNN's.
///
/// Every tensor of a graph is dense and row-major. So the dims of an NHWC one are N, H, W, C.

#ifndef BNORM_GRAPH_H
#define BNORM_GRAPH_H

#include "bnorm.h"

#ifdef __cplusplus
extern "C" {
#endif

// This is C, whatever includes it.
// NOLINTBEGIN(modernize-use-using)

/// Values, and ops in an order in which they can run.
typedef struct bnorm_graph *bnorm_graph_t;
typedef const struct bnorm_graph *const_bnorm_graph_t;
/// An op that is compiled for an engine.
typedef struct bnorm_graph_partition *bnorm_graph_partition_t;
typedef const struct bnorm_graph_partition *const_bnorm_graph_partition_t;

/// The number of a tensor in its graph.
typedef int64_t bnorm_graph_value_t;

/// Stands for an optional input that is absent.
#define BNORM_GRAPH_NONE (-1)

/// The shape and type of a value. Rank 0 is a scalar.
typedef struct {
    int ndims;                    ///< The rank, up to #BNORM_MAX_NDIMS.
    bnorm_dims_t dims;            ///< The sizes, from the outermost axis to the innermost.
    bnorm_data_type_t data_type;  ///< The type of the elements.
} bnorm_graph_tensor_t;

/// What an op does. Each comment gives the inputs, then the outputs if there are several, then the
/// attributes.
typedef enum {
    /// x, scale, shift, moving mean, moving variance. Unless `is_test`: y, the batch's mean and
    /// biased variance, and the new moving ones. `epsilon`, `momentum`, `channels_last`.
    bnorm_graph_batchnorm = 1,
    /// diff_y, x, scale, mean, variance. The gradients of x, scale and shift. `epsilon`,
    /// `channels_last`.
    bnorm_graph_batch_norm_grad = 2,
    /// x, optional scale, optional shift. `epsilon`, `rms`, and the axes in `list`.
    bnorm_graph_layer_norm = 3,
    bnorm_graph_add = 4,           ///< a, b. It gives `a + b`, and broadcasts as NumPy does.
    bnorm_graph_subtract = 5,      ///< a, b. It gives `a - b`, and broadcasts too.
    bnorm_graph_multiply = 6,      ///< a, b. It gives `a * b`, and broadcasts too.
    bnorm_graph_divide = 7,        ///< a, b. It gives `a / b`, and broadcasts too.
    bnorm_graph_scale = 8,         ///< x. It gives `x * factor + bias`.
    bnorm_graph_square = 9,        ///< x. It gives `x * x`.
    bnorm_graph_sqrt = 10,         ///< x. It gives `sqrt(x)`.
    bnorm_graph_rsqrt = 11,        ///< x. It gives `1 / sqrt(x)`.
    bnorm_graph_reduce_mean = 12,  ///< x. `keep_dims`, and the axes in `list`.
    bnorm_graph_reduce_sum = 13,   ///< The same.
    bnorm_graph_relu = 14,         ///< x. It gives `max(x, 0)`.
    bnorm_graph_relu6 = 15,        ///< x. It gives x, clipped to [0, 6].
    bnorm_graph_relu_grad = 16,    ///< diff_y, y. It gives 0 where `y <= 0`, and else diff_y.
    bnorm_graph_identity = 17,     ///< x. It gives x.
    bnorm_graph_reshape = 18,      ///< x. The dims are in `list`, where one may be -1.
    bnorm_graph_transpose = 19,    ///< x. The result's axis i is axis `list[i]` of x.
    /// x, weights of O x I/groups x H x W, optional bias. `channels_last`, `strides`, `paddings`,
    /// `dilations`, `groups`.
    bnorm_graph_conv2d = 20,
    bnorm_graph_depthwise_conv2d = 21,  ///< The same, with a group for each input channel.
    bnorm_graph_opaque = 22,            ///< Anything else; see bnorm_graph_add_opaque().
    /// x, optional scale, optional shift. `epsilon`, `groups`, `channels_last`. With a group for
    /// each channel it is an instance normalization.
    bnorm_graph_group_norm = 23,
    bnorm_graph_sigmoid = 24,    ///< x. It gives `1 / (1 + exp(-x))`.
    bnorm_graph_silu = 25,       ///< x. It gives `x * sigmoid(x)`.
    bnorm_graph_gelu = 26,       ///< x. It gives `x * (1 + erf(x / sqrt(2))) / 2`.
    bnorm_graph_gelu_tanh = 27,  ///< x. It gives GELU's approximation by tanh.
    bnorm_graph_hardswish = 28,  ///< x. It gives `x * relu6(x + 3) / 6`.
    bnorm_graph_op_kind_max = 0x7fff,
} bnorm_graph_op_kind_t;

/// The options of an op, which reads only those of its kind. Start from all zeros.
typedef struct {
    int list_length;  ///< How much of `list` is used.
    /// Axes or dims. A negative axis counts from the end, and is read back from the start.
    bnorm_dims_t list;
    int keep_dims;             ///< Reduced axes stay, with size 1.
    int channels_last;         ///< NHWC, not NCHW.
    int is_test;               ///< Inference: normalize by the moving statistics.
    int rms;                   ///< Take the mean as 0.
    double epsilon;            ///< Is added to the variance, under the root.
    double momentum;           ///< The weight of the old moving statistics.
    double factor;             ///< What #bnorm_graph_scale multiplies by.
    double bias;               ///< What #bnorm_graph_scale then adds.
    bnorm_dim_t strides[2];    ///< For height and width. 0 means 1.
    bnorm_dim_t paddings[2];   ///< For height and width, on each side.
    bnorm_dim_t dilations[2];  ///< For height and width. 0 means 1.
    bnorm_dim_t groups;        ///< How many groups the channels make. 0 means 1.
} bnorm_graph_attributes_t;

/// One op of a graph. Its pointers live until the graph changes.
typedef struct {
    bnorm_graph_op_kind_t kind;  ///< What it does, or what fusion built it around.
    /// That of its kind, the caller's for an opaque op, or what was fused.
    const char *name;
    int ninputs;                          ///< The length of `inputs`.
    const bnorm_graph_value_t *inputs;    ///< In the order that its kind gives.
    int noutputs;                         ///< The length of `outputs`.
    const bnorm_graph_value_t *outputs;   ///< In the order that its kind gives.
    bnorm_graph_attributes_t attributes;  ///< The options of its kind.
    /// Whether it can be compiled. Fusion may have added inputs and outputs to those of its kind.
    int is_partition;
    /// In a fused graph, why an op that came close to a pattern was left. Otherwise it is empty.
    const char *why_left;
} bnorm_graph_op_t;

/// The memory of one value, for bnorm_graph_partition_execute().
typedef struct {
    bnorm_graph_value_t value;  ///< An input or an output of the partition.
    bnorm_memory_t memory;      ///< Its elements, dense and row-major.
} bnorm_graph_arg_t;

/// How to print a graph.
typedef enum {
    bnorm_graph_text = 0,      ///< Plain text, which also says why an op was left.
    bnorm_graph_graphviz = 1,  ///< Graphviz's DOT language.
    bnorm_graph_format_max = 0x7fff,
} bnorm_graph_format_t;

// NOLINTEND(modernize-use-using)

/// @name Building
/// Ops are added in an order in which they can run. A call that fails leaves the graph as it was.
/// @{

/// Creates an empty graph.
BNORM_API bnorm_status_t bnorm_graph_create(bnorm_graph_t *graph);

/// Releases a graph.
BNORM_API bnorm_status_t bnorm_graph_destroy(bnorm_graph_t graph);

/// Adds an input of the graph; or, if `data` is not null, a constant with a copy of those elements.
BNORM_API bnorm_status_t bnorm_graph_add_tensor(bnorm_graph_t graph,
                                                const bnorm_graph_tensor_t *tensor,
                                                const void *data, bnorm_graph_value_t *value);

/// Adds an op, and infers its outputs. `outputs` must have room for them all; there are at most
/// five. `attributes` may be null, and optional inputs at the end may be left out.
BNORM_API bnorm_status_t bnorm_graph_add_op(bnorm_graph_t graph, bnorm_graph_op_kind_t kind,
                                            int ninputs, const bnorm_graph_value_t *inputs,
                                            const bnorm_graph_attributes_t *attributes,
                                            bnorm_graph_value_t *outputs);

/// Adds an op that the library knows nothing of but its outputs' shapes and types.
BNORM_API bnorm_status_t bnorm_graph_add_opaque(bnorm_graph_t graph, const char *name, int ninputs,
                                                const bnorm_graph_value_t *inputs, int noutputs,
                                                const bnorm_graph_tensor_t *tensors,
                                                bnorm_graph_value_t *outputs);

/// Says that the caller needs a value, so that fusion keeps it.
BNORM_API bnorm_status_t bnorm_graph_mark_output(bnorm_graph_t graph, bnorm_graph_value_t value);

/// @}
/// @name Reading
/// @{

/// Gets the shape and type of a value, and a constant's elements or else null. Either may be null.
BNORM_API bnorm_status_t bnorm_graph_get_tensor(const_bnorm_graph_t graph,
                                                bnorm_graph_value_t value,
                                                bnorm_graph_tensor_t *tensor, const void **data);

/// Returns the number of ops, or 0 for null.
BNORM_API size_t bnorm_graph_get_op_count(const_bnorm_graph_t graph);

/// Gets an op. They are numbered in an order in which they can run.
BNORM_API bnorm_status_t bnorm_graph_get_op(const_bnorm_graph_t graph, size_t index,
                                            bnorm_graph_op_t *op);

/// Prints a graph. `length` gets the length of the whole text, and `buffer` as much of it as fits
/// in `capacity` bytes with a final zero. With a capacity of 0, `buffer` may be null.
BNORM_API bnorm_status_t bnorm_graph_print(const_bnorm_graph_t graph, bnorm_graph_format_t format,
                                           char *buffer, size_t capacity, size_t *length);

/// @}
/// @name Fusing and running
/// @{

/// Creates a graph that computes the same with fewer ops. Values keep their numbers.
BNORM_API bnorm_status_t bnorm_graph_fuse(bnorm_graph_t *fused, const_bnorm_graph_t graph);

/// Compiles op number `index`, which must be a partition, and copies its constants to the engine.
BNORM_API bnorm_status_t bnorm_graph_partition_compile(bnorm_graph_partition_t *partition,
                                                       const_bnorm_graph_t graph, size_t index,
                                                       bnorm_engine_t engine);

/// Runs a partition on an in-order stream. `args` has a memory for each input that is no constant
/// and for each output; others are ignored. No output may share memory with an input.
BNORM_API bnorm_status_t bnorm_graph_partition_execute(const_bnorm_graph_partition_t partition,
                                                       bnorm_stream_t stream, int nargs,
                                                       const bnorm_graph_arg_t *args);

/// Releases a partition.
BNORM_API bnorm_status_t bnorm_graph_partition_destroy(bnorm_graph_partition_t partition);

/// @}

#ifdef __cplusplus
}
#endif

#endif
