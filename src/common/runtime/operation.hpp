// A validated request, independent of how it will be run.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/runtime/attributes.hpp"
#include "common/runtime/open_batch.hpp"

namespace bnorm::impl {

class Operation {
public:
    struct Attempt {
        const char *name;
        Verdict verdict;
    };

    Operation(const Operation &) = delete;
    Operation &operator=(const Operation &) = delete;
    virtual ~Operation() = default;

    Engine &engine() const { return *engine_; }
    const Attributes &attributes() const { return attributes_; }
    const std::vector<ArgumentSpec> &specs() const { return specs_; }
    const OpenBatch &batch() const { return batch_; }

    virtual bnorm_primitive_kind_t kind() const = 0;

    // Whether there is so little to do that even a tensor with elements needs no buffer.
    virtual bool allows_no_data() const { return false; }

    // The checks of an execution that go beyond each argument's descriptor, if there are any.
    virtual bool has_checks() const { return false; }
    virtual void check(const Arguments & /*args*/) const {}

    // One line for verbose output.
    virtual std::string describe() const = 0;

    // Answers a query that only this kind of operation has, or returns false.
    virtual bool answer(bnorm_query_t /*what*/, void * /*result*/) const { return false; }

    // The descriptor that a bnorm_query_*_md question means, or null.
    virtual const MemoryDesc *descriptor(bnorm_query_t what, int index) const;

    // Asks entry `index` of the engine's impl list, if the list is that long.
    virtual std::optional<Attempt> attempt(size_t index) const = 0;

protected:
    // `attributes` may be null.
    Operation(Engine &engine, const Attributes *attributes);

    // For settling what the caller left open.
    Attributes &own_attributes() { return attributes_; }

    // The attributes that not every operation has a use for.
    enum class Extra {
        post_ops,
        scales,
        zero_points,
        reduced_axes,
        parameter_types,
        epsilon,
        phase,
        variance_mode,
        residual,
        normalized_type,
        row_scales,
        mask
    };

    // Fails if any was set that is not among `known`.
    void accept_attributes(const char *operation, std::initializer_list<Extra> known) const;

    // The caller's epsilon, with any digits that the attributes add.
    double settle_epsilon(float epsilon) const;

    // Leaves the number of samples to run time. Each tensor that is taken later must follow them.
    void open(const OpenBatch &batch) { batch_ = batch; }

    ArgumentSpec &take(int id, Access access, Match match, const MemoryDesc &md);

    // The descriptor of an argument, or null if it was not taken.
    const MemoryDesc *argument(int id) const;

    template <class Request>
    static std::optional<Attempt> attempt_in(const ImplList<Request> &list, size_t index,
                                             const Request &request) {
        if (index >= list.size()) return std::nullopt;
        return Attempt{list[index].name, list[index].consider(request)};
    }

private:
    std::shared_ptr<Engine> engine_;
    Attributes attributes_;
    std::vector<ArgumentSpec> specs_;
    OpenBatch batch_;
    uint8_t next_slot_ = fixed_slots;
};

// Checks that operations share, on tensors that the caller knows by these names.
void require_layout(const MemoryDesc &md, const char *name);
void require_same_sizes(const MemoryDesc &md, const char *name, const MemoryDesc &src);
void require_fixed_sizes(const MemoryDesc &md, const char *name);
void require_writable(const MemoryDesc &md, const char *name);
void require_flags(unsigned flags, unsigned known, const char *operation);

// An axis of `md`, which counts from the end if it is negative.
int settle_axis(int axis, const char *name, const MemoryDesc &md);

// The type of a parameter for which the caller asked for `type`, perhaps undef.
bnorm_data_type_t parameter_type(bnorm_data_type_t type, const MemoryDesc &data);

}  // namespace bnorm::impl
