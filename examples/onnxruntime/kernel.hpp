// One node of a model, which runs on bnorm and on ONNX Runtime's threads.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <bnorm.hpp>
#include <map>
#include <mutex>

namespace example {

enum class Kind { layer, rms, instance, group };

// An operator of ONNX, with bnorm's number for each of its inputs and outputs.
struct Operator {
    const char *name;
    Kind kind;
    float usual_epsilon;
    std::vector<int> inputs;
    size_t required_inputs;
    std::vector<int> outputs;
};

inline bool is_statistic(int output) { return output != BNORM_ARG_DST && output != BNORM_ARG_SUM; }

class Kernel {
public:
    Kernel(const Operator &op, Ort::ConstKernelInfo node);

    // Several runs of a session may call it at once.
    void compute(Ort::KernelContext context);

private:
    // The descriptor of each argument, but for the number of samples.
    struct Layout {
        bool operator==(const Layout &other) const {
            return type == other.type && dims == other.dims;
        }

        bnorm::memory::data_type type;
        bnorm::memory::dims dims;
    };
    using Layouts = std::map<int, Layout>;

    void add_outputs(Ort::KernelContext context, int64_t axis, Layouts &layouts,
                     std::vector<bnorm_direct_arg_t> &args) const;
    static int64_t lay_out_rows(Layouts &layouts, size_t axis);
    int64_t lay_out_groups(Layouts &layouts) const;
    bnorm::primitive primitive_for(const Layouts &layouts, size_t reduced_rank);
    bnorm::primitive create(const Layouts &layouts, size_t reduced_rank) const;

    const Operator &op_;
    float epsilon_;
    int64_t axis_;
    int64_t groups_;
    std::vector<bool> wants_output_;

    // The batch and the sequence length leave these unchanged, so a node keeps only its latest.
    std::mutex mutex_;
    Layouts latest_layouts_;
    bnorm::primitive latest_;
};

}  // namespace example
