// One execution of the library on memory that belongs to Python.
#pragma once

#include <array>
#include <bnorm.hpp>

namespace bnorm::python {

using dim = memory::dim;
using Type = memory::data_type;

enum class Operation { batch, layer, group, merge };

// An eltwise post-op. Algorithm 0 is none.
struct Activation {
    int64_t algorithm = 0;
    double alpha = 0;
    double beta = 0;
};

// What the tensors of a call do not say. It has no padding, because its bytes are compared.
struct Settings {
    Operation operation = Operation::batch;
    unsigned flags = 0;
    double epsilon = 0;
    dim groups = 0;
    unsigned reduced_axes = 0;  // A bit for each.
    int phase = 0;
    int normalized_type = 0;
    float row_bound = 0;
    Activation activation;
    int64_t has_workspace = 0;
};

const engine &cpu();

constexpr int max_arguments = 16;

// The settings of a call, and then each argument's number and layout. It is made on each call, so
// it allocates nothing, and has its hash by the time that it is whole.
class Description {
public:
    void add(dim word) {
        words_[size_++] = word;
        hash_ = (hash_ << 7 | hash_ >> 57) + static_cast<uint64_t>(word);
    }

    const dim *begin() const { return words_.data(); }
    const dim *end() const { return begin() + size_; }
    uint64_t hash() const { return hash_; }

private:
    size_t size_ = 0;
    uint64_t hash_ = 0;
    std::array<dim,
               sizeof(Settings) / sizeof(dim) + size_t{max_arguments} * (3 + 2 * BNORM_MAX_NDIMS)>
        words_;
};

// The pass, the types of parameters, and most flags and attributes follow from which arguments
// are added. Each thread keeps the primitives of its recent calls.
class Call {
public:
    using Addresses = std::array<void *, max_arguments>;

    explicit Call(const Settings &settings);

    // Strides are in elements.
    void add(int argument, Type type, int rank, const dim *dims, const dim *strides, void *address);

    size_t workspace_bytes() const;

    void run(const stream &on) const { run(on, addresses_); }

    // On other memory, given in the order in which the arguments were added.
    void run(const stream &on, const Addresses &addresses) const;

    double batch_weight = 0;
    void *workspace = nullptr;

private:
    Description description_;
    Addresses addresses_;
    int count_ = 0;
};

}  // namespace bnorm::python
