#include "common/runtime/primitive_desc.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/names.hpp"
#include "common/base/verbose.hpp"
#include "common/runtime/query.hpp"

using namespace bnorm::impl;

namespace {

constexpr MemoryDesc zero_descriptor{};

int count_inputs(const std::vector<ArgumentSpec> &specs) {
    return static_cast<int>(std::count_if(specs.begin(), specs.end(), [](const ArgumentSpec &p) {
        return p.access == Access::input;
    }));
}

std::string_view blob_id_of(const Implementation &implementation) {
    const CodeCache *cache = implementation.code_cache();
    return cache ? cache->blob_id() : std::string_view();
}

}  // namespace

bnorm_primitive_desc::bnorm_primitive_desc(std::shared_ptr<const Operation> operation)
    : operation_(std::move(operation)) {
    if (next_implementation()) return;
    std::string reasons;
    for (size_t i = 0; const auto attempt = operation_->attempt(i); ++i) {
        reasons += concat("; ", attempt->name, ": ", attempt->verdict.why_not);
    }
    fail(bnorm_unimplemented, "no implementation takes ", operation_->describe(), reasons);
}

bool bnorm_primitive_desc::next_implementation() {
    for (; auto attempt = operation_->attempt(next_candidate_); ++next_candidate_) {
        Verdict &verdict = attempt->verdict;
        if (!verdict.implementation) {
            if (verbose(Verbosity::dispatch)) {
                print_verbose("declined",
                              concat(describe(attempt->name), ",", verdict.why_not).c_str());
            }
            continue;
        }
        const dim_t scratch_bytes = verdict.implementation->scratch_bytes();
        scratchpad_ =
            scratch_bytes > 0 ? describe_vector(scratch_bytes, bnorm_u8) : zero_descriptor;
        implementation_ = std::move(verdict.implementation);
        name_ = attempt->name;
        ++next_candidate_;
        if (verbose(Verbosity::dispatch)) print_verbose("chosen", describe().c_str());
        return true;
    }
    return false;
}

PrimitiveDesc bnorm_primitive_desc::pinned() const {
    PrimitiveDesc copy = *this;
    copy.next_candidate_ = SIZE_MAX;
    return copy;
}

const CodeCache &bnorm_primitive_desc::code_cache() const {
    const CodeCache *cache = implementation_->code_cache();
    require_support(
        cache != nullptr,
        "the primitive is on a CPU engine, or has runtime sizes; only others have a cache blob");
    return *cache;
}

const MemoryDesc &bnorm_primitive_desc::user_scratchpad() const {
    return operation_->attributes().scratchpad_mode == bnorm_scratchpad_mode_user ? scratchpad_
                                                                                  : zero_descriptor;
}

const MemoryDesc &bnorm_primitive_desc::library_scratchpad() const {
    return operation_->attributes().scratchpad_mode == bnorm_scratchpad_mode_library
               ? scratchpad_
               : zero_descriptor;
}

void bnorm_primitive_desc::query(bnorm_query_t what, int index, void *result) const {
    const std::vector<ArgumentSpec> &specs = operation_->specs();
    switch (what) {
        case bnorm_query_engine:
        case bnorm_query_scratchpad_engine: return reply(result, &operation_->engine());
        case bnorm_query_primitive_kind: return reply(result, operation_->kind());
        case bnorm_query_impl_info_str: return reply(result, name_);
        case bnorm_query_num_of_inputs_s32: return reply(result, count_inputs(specs));
        case bnorm_query_num_of_outputs_s32:
            return reply(result, static_cast<int>(specs.size()) - count_inputs(specs));
        case bnorm_query_memory_consumption_s64:
            return reply(result, library_scratchpad().elements());
        case bnorm_query_cache_blob_id_size_s64:
            return reply(result, static_cast<dim_t>(blob_id_of(*implementation_).size()));
        case bnorm_query_cache_blob_id: return reply(result, blob_id_of(*implementation_).data());
        case bnorm_query_src_md:
        case bnorm_query_diff_src_md:
        case bnorm_query_weights_md:
        case bnorm_query_diff_weights_md:
        case bnorm_query_dst_md:
        case bnorm_query_diff_dst_md:
        case bnorm_query_workspace_md:
        case bnorm_query_scratchpad_md:
        case bnorm_query_exec_arg_md: return reply(result, &descriptor(what, index));
        default:
            require_support(operation_->answer(what, result), "what is ", static_cast<int>(what),
                            "; a ", name_of(operation_->kind()),
                            " descriptor has no such property");
    }
}

const MemoryDesc &bnorm_primitive_desc::descriptor(bnorm_query_t what, int index) const {
    if ((what == bnorm_query_scratchpad_md && index == 0) ||
        (what == bnorm_query_exec_arg_md && index == BNORM_ARG_SCRATCHPAD)) {
        return user_scratchpad();
    }
    const MemoryDesc *md = operation_->descriptor(what, index);
    return md ? *md : zero_descriptor;
}

std::string bnorm_primitive_desc::describe(const char *implementation_name) const {
    return concat(name_of(operation_->engine().kind()), ",", name_of(operation_->kind()), ",",
                  implementation_name, ",", operation_->describe());
}
