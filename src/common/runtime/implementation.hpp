// What an engine offers for an operation, and the entries of its impl lists.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "bnorm_types.h"
#include "common/base/math.hpp"

namespace bnorm::impl {

class Arguments;

// The compiled code of an implementation, as a cache blob.
class CodeCache {
public:
    virtual const std::string &blob_id() const = 0;
    // Only once the implementation is prepared.
    virtual std::string blob() const = 0;
    // Spares the preparation its compiling, or fails if the blob does not fit.
    virtual void restore(std::string_view blob) const = 0;

protected:
    ~CodeCache() = default;
};

// The share of an execution that one of the caller's threads does.
struct Part {
    int index;
    int count;
};

// One way to run one problem, with every decision already made. Primitives share it, and it
// refers to its problem, which the primitive descriptor keeps alive.
class Implementation {
public:
    virtual ~Implementation() = default;

    virtual dim_t scratch_bytes() const { return 0; }

    // Does what is too costly for a descriptor. Each primitive calls it once, at its creation.
    virtual void prepare() {}

    // Null if nothing is compiled at run time.
    virtual const CodeCache *code_cache() const { return nullptr; }

    // The arguments have passed every check.
    virtual void execute(bnorm_stream &stream, const Arguments &args) const = 0;

    // Null if it can run on the caller's threads, whole or in parts that wait for nothing.
    virtual const char *why_not_directly(bool /*in_parts*/) const {
        return "primitive is no normalization on a CPU engine; only those have a direct call";
    }
    virtual void execute_directly(Part /*part*/, const Arguments & /*args*/) const {}
};

// A candidate's answer to a problem.
struct Verdict {
    std::shared_ptr<Implementation> implementation;
    const char *why_not = nullptr;
};

inline Verdict decline(const char *reason) { return {nullptr, reason}; }

template <class Chosen, class... Args>
Verdict accept(Args &&...args) {
    return {std::make_shared<Chosen>(std::forward<Args>(args)...)};
}

template <class Request>
struct Candidate {
    const char *name;
    Verdict (*consider)(const Request &);
};

}  // namespace bnorm::impl
