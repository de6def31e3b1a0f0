// What every implementation of the OpenCL engine builds on: its programs, and their cache blob.
#pragma once

#include <mutex>
#include <set>

#include "gpu/runtime/cache_blob.hpp"
#include "gpu/runtime/engine.hpp"

namespace bnorm::impl::gpu {

// The programs of one implementation.
class Programs {
public:
    explicit Programs(GpuEngine &owner) : engine(owner) {}

    Kernel &kernel(const Defines &program, const char *name) {
        used.insert(program);
        return engine.programs().kernel(program, name);
    }

    GpuEngine &engine;
    std::set<Defines> used;
};

class Compiled : public Implementation, private CodeCache {
public:
    void prepare() final;
    const CodeCache *code_cache() const final { return this; }

    // It runs under a lock until it has succeeded once, and before any execution.
    virtual void find_kernels(Programs &programs) = 0;

protected:
    explicit Compiled(Engine &engine) : programs_(as_gpu(engine)) {}

    // For constructors: names a program that the implementation is going to ask for.
    const Defines &plan_for(const Defines &program) { return *planned_.insert(program).first; }

private:
    const std::string &blob_id() const final;
    std::string blob() const final;
    void restore(std::string_view blob) const final;
    BlobOrigin origin() const;

    std::set<Defines> planned_;
    mutable std::mutex mutex_;
    Programs programs_;
    bool is_prepared_ = false;
    mutable std::string blob_id_;
};

}  // namespace bnorm::impl::gpu
