#include "call.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

#include "primitives.hpp"

namespace bnorm::python {
namespace {

// The library has no rank 0, so a scalar is a vector of one.
memory::desc read_descriptor(const dim *&word) {
    const auto type = static_cast<Type>(*word++);
    const dim rank = *word++;
    if (rank == 0) return {{1}, type, memory::format_tag::x};
    memory::dims dims;
    memory::dims strides;
    for (dim i = 0; i < rank; ++i) {
        dims.push_back(*word++);
        strides.push_back(*word++);
    }
    return {dims, type, strides};
}

constexpr size_t words_of_settings = sizeof(Settings) / sizeof(dim);

// A primitive with a memory object for each argument, so that a run only sets their addresses.
class Executable {
public:
    explicit Executable(const Description &description)
        : description_(description.begin(), description.end()) {
        Settings settings;
        std::memcpy(static_cast<void *>(&settings), description.begin(), sizeof settings);
        Descriptors descriptors;
        for (const dim *word = description.begin() + words_of_settings; word < description.end();) {
            const auto argument = static_cast<int>(*word++);
            const memory::desc desc = read_descriptor(word);
            descriptors.emplace(argument, desc);
            add(argument, desc);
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

    bool serves(const Description &call) const {
        return std::equal(call.begin(), call.end(), description_.begin(), description_.end());
    }
    size_t workspace_bytes() const { return workspace_.get_desc().get_size(); }

    void run(const stream &on, const Call::Addresses &addresses, double batch_weight,
             void *workspace) const {
        for (size_t i = 0; i < given_; ++i)
            bnorm_memory_set_data_handle(arguments_[i].memory, addresses[i]);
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

    std::vector<dim> description_;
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
const Executable &executable_for(const Description &description) {
    constexpr size_t capacity = 512;
    thread_local std::unordered_multimap<uint64_t, Executable> cache;
    const uint64_t hash = description.hash();
    for (auto [found, end] = cache.equal_range(hash); found != end; ++found) {
        if (found->second.serves(description)) return found->second;
    }
    if (cache.size() == capacity) cache.clear();
    return cache.emplace(hash, description)->second;
}

}  // namespace

const engine &cpu() {
    static const engine shared(engine::kind::cpu, 0);
    return shared;
}

Call::Call(const Settings &settings) {
    std::array<dim, words_of_settings> words;
    static_assert(sizeof words == sizeof settings);
    std::memcpy(words.data(), &settings, sizeof words);
    for (const dim word : words) description_.add(word);
}

void Call::add(int argument, Type type, int rank, const dim *dims, const dim *strides,
               void *address) {
    if (rank > BNORM_MAX_NDIMS)
        throw error(bnorm_invalid_arguments, "a tensor has more than 12 axes");
    addresses_.at(count_++) = address;
    for (const dim word : {argument, static_cast<int>(type), rank}) description_.add(word);
    for (int i = 0; i < rank; ++i) {
        description_.add(dims[i]);
        description_.add(dims[i] == 1 ? 0 : strides[i]);
    }
}

size_t Call::workspace_bytes() const { return executable_for(description_).workspace_bytes(); }

void Call::run(const stream &on, const Addresses &addresses) const {
    executable_for(description_).run(on, addresses, batch_weight, workspace);
}

}  // namespace bnorm::python
