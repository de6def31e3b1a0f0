// A library of custom operators that takes over the normalizations of an unedited model:
//
//   options = onnxruntime.SessionOptions()
//   options.register_custom_ops_library("libbnorm_onnxruntime.so")
//
// Batch normalization stays with the host, which folds it into the convolution before it.
#include <forward_list>

#include "kernel.hpp"

namespace example {
namespace {

constexpr int x = BNORM_ARG_SRC;
constexpr int y = BNORM_ARG_DST;
constexpr int scale = BNORM_ARG_SCALE;
constexpr int shift = BNORM_ARG_SHIFT;
constexpr int skip = BNORM_ARG_RESIDUAL;
constexpr int bias = BNORM_ARG_BIAS;
constexpr int mean = BNORM_ARG_MEAN;
constexpr int inv_std = BNORM_ARG_INV_STD;
constexpr int sum = BNORM_ARG_SUM;

const std::vector<Operator> standard_operators{
    {"LayerNormalization", Kind::layer, 1e-5F, {x, scale, shift}, 2, {y, mean, inv_std}},
    {"RMSNormalization", Kind::rms, 1e-5F, {x, scale}, 2, {y}},
    {"SimplifiedLayerNormalization", Kind::rms, 1e-5F, {x, scale}, 2, {y, inv_std}},
    {"InstanceNormalization", Kind::instance, 1e-5F, {x, scale, shift}, 3, {y}},
    {"GroupNormalization", Kind::group, 1e-5F, {x, scale, shift}, 3, {y}}};

const std::vector<Operator> microsoft_operators{{"SkipLayerNormalization",
                                                 Kind::layer,
                                                 1e-12F,
                                                 {x, skip, scale, shift, bias},
                                                 3,
                                                 {y, mean, inv_std, sum}},
                                                {"SkipSimplifiedLayerNormalization",
                                                 Kind::rms,
                                                 1e-12F,
                                                 {x, skip, scale, bias},
                                                 3,
                                                 {y, mean, inv_std, sum}}};

template <class Work>
OrtStatus *status_of(const Work &work) noexcept {
    try {
        work();
        return nullptr;
    } catch (const std::exception &error) {
        return Ort::GetApi().CreateStatus(ORT_RUNTIME_EXCEPTION, error.what());
    }
}

using Type = ONNXTensorElementDataType;

// An operator for one choice of types, as ONNX Runtime takes it.
struct Registration : OrtCustomOp {
    Registration(const Operator &taken, Type of_x, Type of_others)
        : OrtCustomOp(), op(taken), x_type(of_x), type(of_others) {
        version = ORT_API_VERSION;
        GetName = [](Self self) { return of(self).op.name; };
        GetExecutionProviderType = [](Self) { return "CPUExecutionProvider"; };
        GetInputTypeCount = [](Self self) { return of(self).op.inputs.size(); };
        GetOutputTypeCount = [](Self self) { return of(self).op.outputs.size(); };
        GetInputType = [](Self self, size_t i) { return i == 0 ? of(self).x_type : of(self).type; };
        GetOutputType = [](Self self, size_t i) {
            return is_statistic(of(self).op.outputs[i]) ? ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT
                                                        : of(self).type;
        };
        GetInputCharacteristic = [](Self self, size_t i) {
            return i < of(self).op.required_inputs ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_OPTIONAL;
        };
        GetOutputCharacteristic = [](Self, size_t i) {
            return i == 0 ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_OPTIONAL;
        };
        GetInputMemoryType = [](Self, size_t) { return OrtMemTypeDefault; };
        InferOutputShapeFn = infer_shape;
        CreateKernelV2 = [](Self self, const OrtApi *, const OrtKernelInfo *node, void **kernel) {
            return status_of(
                [&] { *kernel = new Kernel(of(self).op, Ort::ConstKernelInfo(node)); });
        };
        KernelComputeV2 = [](void *kernel, OrtKernelContext *context) {
            return status_of(
                [&] { static_cast<Kernel *>(kernel)->compute(Ort::KernelContext(context)); });
        };
        KernelDestroy = [](void *kernel) { delete static_cast<Kernel *>(kernel); };
    }

    using Self = const OrtCustomOp *;
    static const Registration &of(Self self) { return *static_cast<const Registration *>(self); }

    // A registration replaces the standard one's inference of shapes, which later fusions need.
    static OrtStatus *infer_shape(Self /*self*/, OrtShapeInferContext *context) {
        return status_of([&] {
            const OrtApi &api = Ort::GetApi();
            OrtTensorTypeAndShapeInfo *inputs[2] = {};
            for (const size_t i : {0, 1})
                Ort::ThrowOnError(api.ShapeInferContext_GetInputTypeShape(context, i, &inputs[i]));
            // An unknown rank shows as 0.
            if (Ort::ConstTensorTypeAndShapeInfo(inputs[0]).GetDimensionsCount() == 0) return;
            const Type of_y = Ort::ConstTensorTypeAndShapeInfo(inputs[1]).GetElementType();
            Ort::ThrowOnError(api.SetTensorElementType(inputs[0], of_y));
            Ort::ThrowOnError(api.ShapeInferContext_SetOutputTypeShape(context, 0, inputs[0]));
        });
    }

    const Operator &op;
    Type x_type;
    Type type;
};

// It must outlive every session that uses it.
class Domain {
public:
    Domain(const char *name, const std::vector<Operator> &operators) : domain_(name) {
        constexpr Type types[] = {
            ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16,
            ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE};
        for (const Operator &op : operators) {
            // A plain RMS normalization gives y the type of its scale.
            const bool mixes_types = op.kind == Kind::rms && op.inputs[1] == scale;
            for (const Type of_x : types) {
                for (const Type of_others : types) {
                    if (of_x == of_others || mixes_types)
                        domain_.Add(&registrations_.emplace_front(op, of_x, of_others));
                }
            }
        }
    }

    void add_to(Ort::UnownedSessionOptions options) const { options.Add(domain_); }

private:
    std::forward_list<Registration> registrations_;
    Ort::CustomOpDomain domain_;
};

}  // namespace
}  // namespace example

// NOLINTNEXTLINE(readability-identifier-naming): the host looks for this name.
extern "C" [[gnu::visibility("default")]] OrtStatus *ORT_API_CALL
RegisterCustomOps(OrtSessionOptions *given, const OrtApiBase *base) {
    using namespace example;
    const OrtApi *api = base->GetApi(ORT_API_VERSION);
    if (api == nullptr)
        return base->GetApi(1)->CreateStatus(
            ORT_FAIL, "bnorm's operators were built for a newer ONNX Runtime");
    Ort::InitApi(api);
    return status_of([&] {
        static const Domain standard("", standard_operators);
        static const Domain microsoft("com.microsoft", microsoft_operators);
        const Ort::UnownedSessionOptions options(given);
        standard.add_to(options);
        // Registering raises a domain's version to 1000 for a model that does not import it, and
        // the host then finds none of its own operators there. So that takes the user's word.
        if (options.GetConfigEntryOrDefault("bnorm.model_imports_com_microsoft", "0") == "1")
            microsoft.add_to(options);
    });
}
