// A primitive descriptor with the memory that running it needs.
#pragma once

#include <memory>
#include <vector>

#include "common/runtime/memory.hpp"
#include "common/runtime/primitive_desc.hpp"

struct bnorm_primitive {
public:
    explicit bnorm_primitive(const bnorm_primitive_desc &desc);
    bnorm_primitive(const bnorm_primitive &) = delete;
    bnorm_primitive &operator=(const bnorm_primitive &) = delete;

    const bnorm_primitive_desc &desc() const { return desc_; }

    void execute(bnorm_stream &stream, const bnorm_exec_arg_t *given, int count) const;

private:
    bnorm_primitive_desc desc_;
    std::vector<bnorm::impl::ArgumentSpec> specs_;  // The operation's, and a user scratchpad.
    std::unique_ptr<bnorm_memory> scratchpad_;
};
