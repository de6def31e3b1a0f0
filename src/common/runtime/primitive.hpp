// A primitive descriptor with the memory that running it needs.
#pragma once

#include <memory>

#include "common/runtime/arguments.hpp"
#include "common/runtime/primitive_desc.hpp"

struct bnorm_primitive {
public:
    explicit bnorm_primitive(const bnorm_primitive_desc &desc);
    bnorm_primitive(const bnorm_primitive &) = delete;
    bnorm_primitive &operator=(const bnorm_primitive &) = delete;

    const bnorm_primitive_desc &desc() const { return desc_; }

    void execute(bnorm_stream &stream, const bnorm_exec_arg_t *given, int count) const;
    void execute_directly(const bnorm_direct_arg_t *given, int count, bnorm_dim_t samples,
                          bnorm::impl::Part part) const;

private:
    template <class Run>
    void check_and_run(const bnorm::impl::Arguments &args, bnorm_stream *stream,
                       const Run &run) const;

    // An execution reads these, and nothing of the descriptor.
    const bnorm_engine &engine_;
    const bnorm::impl::Implementation &implementation_;
    const bool checks_values_;
    const char *const why_not_directly_[2];  // Whole, and in parts.
    bnorm::impl::Signature signature_;       // The operation's, with a user scratchpad.
    std::unique_ptr<bnorm_memory> scratchpad_;

    bnorm_primitive_desc desc_;
};
