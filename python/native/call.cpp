#include "call.hpp"

#include <cstring>
#include <memory>
#include <string_view>

#include "primitives.hpp"

namespace bnorm::python {
namespace {

struct Header {
    int argument;
    Type type;
    dim rank;
};

struct Axis {
    dim size;
    dim stride;
};

template <class T>
void write(std::string &bytes, const T &value) {
    bytes.append(reinterpret_cast<const char *>(&value), sizeof value);
}

template <class T>
T read(std::string_view &bytes) {
    T value;
    std::memcpy(&value, bytes.data(), sizeof value);
    bytes.remove_prefix(sizeof value);
    return value;
}

// The library has no rank 0, so a scalar is a vector of one.
memory::desc read_descriptor(std::string_view &bytes, const Header &header) {
    if (header.rank == 0) return {{1}, header.type, memory::format_tag::x};
    memory::dims dims;
    memory::dims strides;
    for (dim i = 0; i < header.rank; ++i) {
        const auto axis = read<Axis>(bytes);
        dims.push_back(axis.size);
        strides.push_back(axis.stride);
    }
    return {dims, header.type, strides};
}

// A primitive with a memory object for each argument, so that a run only sets their addresses.
class Executable {
public:
    explicit Executable(std::string_view description) {
        const auto settings = read<Settings>(description);
        Descriptors descriptors;
        while (!description.empty()) {
            const auto header = read<Header>(description);
            const memory::desc desc = read_descriptor(description, header);
            descriptors.emplace(header.argument, desc);
            add(header.argument, desc);
        }
        given_ = arguments_.size();
        const primitive_desc_base desc = describe_primitive(settings, descriptors);
        primitive_ = primitive(desc.get());
        if (settings.has_workspace) workspace_ = add(BNORM_ARG_WORKSPACE, desc.workspace_desc());
        scratch_bytes_ = desc.scratchpad_desc().get_size();
        if (scratch_bytes_ > 0) scratchpad_ = add(BNORM_ARG_SCRATCHPAD, desc.scratchpad_desc());
        if (descriptors.count(BNORM_ARG_RUNNING_MEAN) ||
            descriptors.count(BNORM_ARG_RUNNING_VARIANCE))
            batch_weight_ = add(BNORM_ARG_BATCH_WEIGHT, {{1}, Type::f64, memory::format_tag::x});
    }

    size_t workspace_bytes() const { return workspace_.get_desc().get_size(); }

    void run(const stream &on, const Call::Addresses &addresses, double batch_weight,
             void *workspace) const {
        for (size_t i = 0; i < given_; ++i) memories_[i].set_data_handle(addresses[i]);
        if (workspace_) workspace_.set_data_handle(workspace);
        if (batch_weight_) batch_weight_.set_data_handle(&batch_weight);
        const std::unique_ptr<char[]> scratch(scratchpad_ ? new char[scratch_bytes_] : nullptr);
        if (scratchpad_) scratchpad_.set_data_handle(scratch.get());
        error::wrap_c_api(
            bnorm_primitive_execute(primitive_.get(), on.get(), static_cast<int>(arguments_.size()),
                                    arguments_.data()),
            "could not execute a primitive");
    }

private:
    memory add(int argument, const memory::desc &desc) {
        const memory &added = memories_.emplace_back(desc, cpu(), nullptr);
        arguments_.push_back({argument, added.get()});
        return added;
    }

    primitive primitive_;
    std::vector<memory> memories_;
    std::vector<bnorm_exec_arg_t> arguments_;
    size_t given_;  // The arguments that the call added, which come first.
    memory workspace_;
    memory batch_weight_;
    memory scratchpad_;
    size_t scratch_bytes_;
};

// Making one takes microseconds, so a full cache simply starts again. Only a run has scratch, so
// each takes the same few kilobytes whatever its tensors are.
const Executable &executable_for(const std::string &description) {
    constexpr size_t capacity = 512;
    thread_local std::unordered_map<std::string, Executable> cache;
    if (const auto found = cache.find(description); found != cache.end()) return found->second;
    if (cache.size() == capacity) cache.clear();
    return cache.emplace(description, Executable(description)).first->second;
}

}  // namespace

const engine &cpu() {
    static const engine shared(engine::kind::cpu, 0);
    return shared;
}

Call::Call(const Settings &settings) {
    constexpr size_t usual_length = 768;
    description_.reserve(usual_length);
    write(description_, settings);
}

void Call::add(int argument, Type type, int rank, const dim *dims, const dim *strides,
               void *address) {
    addresses_.at(count_++) = address;
    write(description_, Header{argument, type, rank});
    for (int i = 0; i < rank; ++i)
        write(description_, Axis{dims[i], dims[i] == 1 ? 0 : strides[i]});
}

size_t Call::workspace_bytes() const { return executable_for(description_).workspace_bytes(); }

void Call::run(const stream &on, const Addresses &addresses) const {
    executable_for(description_).run(on, addresses, batch_weight, workspace);
}

}  // namespace bnorm::python
