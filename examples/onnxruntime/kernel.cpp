#include "kernel.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>

namespace example {
namespace {

using bnorm::memory;
using Flags = bnorm::normalization_flags;

// A scale or a shift that is not one value for each position of a row is a post-op.
constexpr int scale_operand = BNORM_ARG_ATTR_MULTIPLE_POST_OP(0) | BNORM_ARG_SRC_1;
constexpr int shift_operand = BNORM_ARG_ATTR_MULTIPLE_POST_OP(1) | BNORM_ARG_SRC_1;

template <class Value>
Value attribute(Ort::ConstKernelInfo node, const char *name, Value otherwise) {
    try {
        return node.GetAttribute<Value>(name);
    } catch (const Ort::Exception &) {
        return otherwise;
    }
}

memory::data_type type_of(ONNXTensorElementDataType type) {
    switch (type) {
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return memory::data_type::f32;
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE: return memory::data_type::f64;
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return memory::data_type::f16;
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16: return memory::data_type::bf16;
        default: throw std::invalid_argument("a normalization needs floating-point tensors");
    }
}

int64_t product(const memory::dims &dims, size_t begin, size_t end) {
    return std::accumulate(dims.data() + begin, dims.data() + end, int64_t{1}, std::multiplies());
}

// Each of the host's threads makes the direct call for a part. bnorm starts no thread of its own.
void run_in_parts(Ort::KernelContext context, const bnorm::primitive &norm,
                  const std::vector<bnorm_direct_arg_t> &args, int64_t samples, int64_t elements) {
    constexpr int64_t worth_a_thread = 16384;
    static const int64_t cores = std::max(std::thread::hardware_concurrency(), 1U);
    const auto parts = static_cast<int>(std::clamp<int64_t>(elements / worth_a_thread, 1, cores));
    if (parts == 1) return norm.execute_direct(args, samples);

    std::vector<std::exception_ptr> failures(parts);
    auto run_part = [&](size_t part) {
        try {
            norm.execute_direct(args, samples, static_cast<int>(part), parts);
        } catch (...) {
            failures[part] = std::current_exception();
        }
    };
    context.ParallelFor(
        [](void *run, size_t part) { (*static_cast<decltype(run_part) *>(run))(part); }, parts, 0,
        &run_part);
    for (const std::exception_ptr &failure : failures) {
        if (failure) std::rethrow_exception(failure);
    }
}

}  // namespace

Kernel::Kernel(const Operator &op, Ort::ConstKernelInfo node)
    : op_(op),
      epsilon_(attribute(node, "epsilon", op.usual_epsilon)),
      axis_(attribute<int64_t>(node, "axis", -1)),
      groups_(attribute<int64_t>(node, "num_groups", 0)) {
    for (size_t i = 0; i < node.GetOutputCount(); ++i)
        wants_output_.push_back(!node.GetOutputName(i).empty());
}

void Kernel::compute(Ort::KernelContext context) {
    Layouts layouts;
    std::vector<bnorm_direct_arg_t> args;
    for (size_t i = 0; i < context.GetInputCount(); ++i) {
        const Ort::ConstValue input = context.GetInput(i);
        if (!input) continue;
        const Ort::TensorTypeAndShapeInfo info = input.GetTensorTypeAndShapeInfo();
        layouts[op_.inputs[i]] = {type_of(info.GetElementType()), info.GetShape()};
        args.push_back({op_.inputs[i], input.GetTensorRawData()});
    }

    const memory::dims shape = layouts.at(BNORM_ARG_SRC).dims;
    const auto rank = static_cast<int64_t>(shape.size());
    const bool has_rows = op_.kind == Kind::layer || op_.kind == Kind::rms;
    const int64_t axis = !has_rows ? 1 : axis_ < 0 ? axis_ + rank : axis_;
    if (axis < 0 || axis >= rank)
        throw std::invalid_argument("the input lacks the axis to normalize");
    add_outputs(context, axis, layouts, args);
    const int64_t elements = product(shape, 0, rank);
    if (elements == 0) return;

    const int64_t samples = has_rows ? lay_out_rows(layouts, axis) : lay_out_groups(layouts);
    for (bnorm_direct_arg_t &arg : args) {
        if (layouts.count(arg.arg) == 0)
            arg.arg = arg.arg == BNORM_ARG_SCALE ? scale_operand : shift_operand;
    }
    // bnorm writes both statistics or neither.
    std::vector<double> unwanted;
    if (layouts.count(BNORM_ARG_MEAN) + layouts.count(BNORM_ARG_INV_STD) == 1) {
        unwanted.resize(product(shape, 0, axis));
        args.push_back({layouts.count(BNORM_ARG_MEAN) != 0 ? BNORM_ARG_INV_STD : BNORM_ARG_MEAN,
                        unwanted.data()});
    }
    run_in_parts(context, primitive_for(layouts, rank - axis), args, samples, elements);
}

void Kernel::add_outputs(Ort::KernelContext context, int64_t axis, Layouts &layouts,
                         std::vector<bnorm_direct_arg_t> &args) const {
    const memory::dims shape = layouts.at(BNORM_ARG_SRC).dims;
    memory::dims statistics_shape = shape;
    std::fill(statistics_shape.begin() + axis, statistics_shape.end(), 1);
    for (size_t i = 0; i < wants_output_.size(); ++i) {
        if (!wants_output_[i]) continue;
        const int id = op_.outputs[i];
        Ort::UnownedValue output =
            context.GetOutput(i, is_statistic(id) ? statistics_shape : shape);
        if (id == BNORM_ARG_MEAN && op_.kind == Kind::rms) {
            std::fill_n(output.GetTensorMutableData<float>(), product(shape, 0, axis), 0.0F);
            continue;
        }
        layouts[id] = {type_of(output.GetTensorTypeAndShapeInfo().GetElementType()),
                       is_statistic(id) ? memory::dims() : shape};
        args.push_back({id, output.GetTensorMutableRawData()});
    }
}

// The samples are as many leading axes as each tensor has either all or none of. They become one
// axis, whose size is left to run time. Returns their number.
int64_t Kernel::lay_out_rows(Layouts &layouts, size_t axis) {
    const memory::dims shape = layouts.at(BNORM_ARG_SRC).dims;
    size_t leading = axis;
    for (auto &[id, layout] : layouts) {
        memory::dims &dims = layout.dims;
        if (dims.size() > shape.size()) throw std::invalid_argument("an input has too many axes");
        dims.insert(dims.begin(), shape.size() - dims.size(), 1);
        const auto [ours, theirs] =
            std::mismatch(dims.begin(), dims.end(), shape.begin(),
                          [](int64_t size, int64_t whole) { return size == whole || size == 1; });
        if (ours != dims.end())
            throw std::invalid_argument("an input has the size " + std::to_string(*ours) +
                                        " where the first has " + std::to_string(*theirs));
        while (product(dims, 0, leading) != 1 &&
               !std::equal(dims.data(), dims.data() + leading, shape.data()))
            --leading;
    }
    const auto follows_positions = [&](int id) {
        const auto found = layouts.find(id);
        if (found == layouts.end()) return true;
        const memory::dims &dims = found->second.dims;
        return product(dims, 0, axis) == 1 &&
               std::equal(dims.data() + axis, dims.data() + dims.size(), shape.data() + axis);
    };
    const bool has_vectors =
        follows_positions(BNORM_ARG_SCALE) && follows_positions(BNORM_ARG_SHIFT);
    for (auto &[id, layout] : layouts) {
        memory::dims &dims = layout.dims;
        const bool has_samples =
            id != BNORM_ARG_SCALE && id != BNORM_ARG_SHIFT && id != BNORM_ARG_BIAS && dims == shape;
        const bool varies = has_samples || product(dims, 0, leading) != 1;
        dims.erase(dims.begin(), dims.begin() + static_cast<std::ptrdiff_t>(leading));
        dims.insert(dims.begin(), varies ? BNORM_RUNTIME_DIM_VAL : 1);
    }
    for (const auto &[id, operand] :
         {std::pair(BNORM_ARG_SCALE, scale_operand), std::pair(BNORM_ARG_SHIFT, shift_operand)}) {
        if (has_vectors || layouts.count(id) == 0) continue;
        layouts[operand] = layouts.at(id);
        layouts.erase(id);
    }
    return product(shape, 0, leading);
}

// Before opset 21, a group has one scale. It is then one channel to bnorm.
int64_t Kernel::lay_out_groups(Layouts &layouts) const {
    const memory::dims shape = layouts.at(BNORM_ARG_SRC).dims;
    const memory::dims &scale = layouts.at(BNORM_ARG_SCALE).dims;
    const int64_t channels = product(scale, 0, scale.size());
    const bool fits =
        channels == shape[1] || (channels > 0 && channels == groups_ && shape[1] % channels == 0);
    if (!fits || layouts.at(BNORM_ARG_SHIFT).dims != scale)
        throw std::invalid_argument("scale and bias must have a value for each channel");
    layouts.at(BNORM_ARG_SRC).dims = layouts.at(BNORM_ARG_DST).dims = {
        BNORM_RUNTIME_DIM_VAL, channels, product(shape, 1, shape.size()) / channels};
    return shape[0];
}

bnorm::primitive Kernel::primitive_for(const Layouts &layouts, size_t reduced_rank) {
    const std::lock_guard lock(mutex_);
    if (layouts != latest_layouts_) {
        latest_ = create(layouts, reduced_rank);
        latest_layouts_ = layouts;
    }
    return latest_;
}

bnorm::primitive Kernel::create(const Layouts &layouts, size_t reduced_rank) const {
    const bnorm::engine cpu(bnorm::engine::kind::cpu, 0);
    const auto has = [&](int id) { return layouts.count(id) != 0; };
    const auto desc = [&](int id) {
        return has(id) ? memory::desc(layouts.at(id).dims, layouts.at(id).type, memory::dims())
                       : memory::desc();
    };
    const memory::desc src = desc(BNORM_ARG_SRC);
    const memory::data_type parameters = desc(BNORM_ARG_SCALE).get_data_type();
    if (has(BNORM_ARG_SHIFT) && desc(BNORM_ARG_SHIFT).get_data_type() != parameters)
        throw std::invalid_argument("scale and bias must have one type");
    Flags flags = op_.kind == Kind::rms ? Flags::rms_norm : Flags::none;
    if (has(BNORM_ARG_SCALE)) flags |= Flags::use_scale;
    if (has(BNORM_ARG_SHIFT)) flags |= Flags::use_shift;
    // The host does not round the sum to 16 bits before it normalizes that.
    if (has(BNORM_ARG_RESIDUAL)) flags |= Flags::use_unrounded_sum;
    bnorm::primitive_attr attr;

    if (op_.kind == Kind::instance || op_.kind == Kind::group) {
        attr.set_parameter_types(parameters, memory::data_type::undef);
        return bnorm::group_normalization_forward::primitive_desc(
            cpu, bnorm::prop_kind::forward_inference, src, desc(BNORM_ARG_DST),
            op_.kind == Kind::group ? groups_ : src.get_dims()[1], epsilon_, flags, attr);
    }

    std::vector<int> reduced(reduced_rank);
    std::iota(reduced.begin(), reduced.end(), -static_cast<int>(reduced_rank));
    attr.set_reduced_axes(reduced);
    attr.set_residual(desc(BNORM_ARG_RESIDUAL), desc(BNORM_ARG_BIAS), desc(BNORM_ARG_SUM));
    bnorm::post_ops steps;
    if (has(scale_operand)) steps.append_binary(bnorm::algorithm::binary_mul, desc(scale_operand));
    if (has(shift_operand)) steps.append_binary(bnorm::algorithm::binary_add, desc(shift_operand));
    attr.set_post_ops(steps);

    memory::desc statistics;
    if (has(BNORM_ARG_MEAN) || has(BNORM_ARG_INV_STD)) {
        memory::dims kept = src.get_dims();
        kept.resize(kept.size() - reduced_rank);
        const int some = has(BNORM_ARG_MEAN) ? BNORM_ARG_MEAN : BNORM_ARG_INV_STD;
        statistics = {kept, layouts.at(some).type, memory::dims()};
        flags |= Flags::use_inv_std;
    }
    return bnorm::layer_normalization_forward::primitive_desc(
        cpu,
        statistics.is_zero() ? bnorm::prop_kind::forward_inference
                             : bnorm::prop_kind::forward_training,
        src, desc(BNORM_ARG_DST), statistics, parameters, epsilon_, flags, attr);
}

}  // namespace example
