// A validated request, independent of how it will be run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/attributes.hpp"
#include "common/engine.hpp"

namespace bnorm::impl {

// One argument that an operation takes at execution.
struct Parameter {
    enum class Access { input, output, optional_output };

    // How closely the caller's memory must match `md`.
    enum class Match {
        tensor,  // Exactly. Only these may be used in place.
        vector,  // Dense, and of that type and length, in any shape.
        bytes,   // Dense, and at least that large.
    };

    int id;
    Access access;
    Match match;
    const MemoryDesc *md;
    const Engine *engine;
};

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
    const std::vector<Parameter> &parameters() const { return parameters_; }

    virtual bnorm_primitive_kind_t kind() const = 0;
    virtual bool is_empty() const = 0;

    // One line for verbose output.
    virtual std::string describe() const = 0;

    // Answers a query that only this kind of operation has, or returns false.
    virtual bool answer(bnorm_query_t what, void *result) const = 0;

    // The descriptor that a bnorm_query_*_md question means, or null.
    virtual const MemoryDesc *descriptor(bnorm_query_t what, int index) const = 0;

    // Asks entry `index` of the engine's impl list, if the list is that long.
    virtual std::optional<Attempt> attempt(size_t index) const = 0;

protected:
    // `attributes` may be null.
    Operation(Engine &engine, const Attributes *attributes);

    void take(int id, Parameter::Access access, Parameter::Match match, const MemoryDesc &md,
              const Engine *owner = nullptr);

    // The descriptor of a parameter, or null if it was not taken.
    const MemoryDesc *argument(int id) const;

    template <class Problem>
    static std::optional<Attempt> attempt_in(const Engine::ImplList<Problem> &list, size_t index,
                                             const Problem &problem) {
        if (index >= list.size()) return std::nullopt;
        return Attempt{list[index].name, list[index].consider(problem)};
    }

private:
    std::shared_ptr<Engine> engine_;
    Attributes attributes_;
    std::vector<Parameter> parameters_;
};

// Checks that operations share, on tensors that the caller knows by these names.
void require_layout(const MemoryDesc &md, const char *name);
void require_same_sizes(const MemoryDesc &md, const char *name, const MemoryDesc &src);
void require_fixed_sizes(const MemoryDesc &md, const char *name);
void require_writable(const MemoryDesc &md, const char *name);

}  // namespace bnorm::impl
