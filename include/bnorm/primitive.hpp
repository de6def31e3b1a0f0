/// @file
/// What every primitive can do. It is a part of bnorm.hpp.

#ifndef BNORM_PRIMITIVE_HPP
#define BNORM_PRIMITIVE_HPP

#include <initializer_list>
#include <unordered_map>

#include "memory.hpp"

namespace bnorm {

/// @cond INTERNAL
namespace detail {

/// Arguments as C takes them. All that a primitive can use fit on the stack.
class argument_list {
public:
    explicit argument_list(const std::unordered_map<int, memory> &args)
        : on_heap_(args.size() > stack_capacity ? args.size() : 0) {
        bnorm_exec_arg_t *list = on_heap_.empty() ? on_stack_ : on_heap_.data();
        for (const auto &arg : args) list[size_++] = {arg.first, arg.second.get(true)};
    }

    const bnorm_exec_arg_t *data() const { return on_heap_.empty() ? on_stack_ : on_heap_.data(); }
    int size() const { return size_; }

private:
    static constexpr size_t stack_capacity = 24;
    bnorm_exec_arg_t on_stack_[stack_capacity] = {};
    std::vector<bnorm_exec_arg_t> on_heap_;
    int size_ = 0;
};

}  // namespace detail
/// @endcond

struct primitive_desc;

/// An operation that is ready to run.
struct primitive : public handle<bnorm_primitive_t> {
    /// See #bnorm_primitive_kind_t.
    enum class kind {
        undef = bnorm_undefined_primitive,
        reorder = bnorm_reorder,
        sum = bnorm_sum,
        eltwise = bnorm_eltwise,
        batch_normalization = bnorm_batch_normalization,
        binary = bnorm_binary,
        prelu = bnorm_prelu,
        layer_normalization = bnorm_layer_normalization,
        group_normalization = bnorm_group_normalization,
        moments_merge = bnorm_moments_merge,
        folding = bnorm_folding,
    };

    using handle::handle;
    primitive() = default;
    /// See bnorm_primitive_create().
    primitive(const_bnorm_primitive_desc_t pd) { create(false, bnorm_primitive_create, pd); }
    /// See bnorm_primitive_create().
    inline primitive(const primitive_desc &pd);
    /// See bnorm_primitive_create_from_cache_blob().
    primitive(const_bnorm_primitive_desc_t pd, const std::vector<uint8_t> &cache_blob) {
        create(false, bnorm_primitive_create_from_cache_blob, pd, cache_blob.size(),
               cache_blob.data());
    }
    /// See bnorm_primitive_create_from_cache_blob().
    inline primitive(const primitive_desc &pd, const std::vector<uint8_t> &cache_blob);

    /// See bnorm_primitive_get_cache_blob().
    std::vector<uint8_t> get_cache_blob() const {
        size_t size = 0;
        detail::check(bnorm_primitive_get_cache_blob(get(), &size, nullptr));
        std::vector<uint8_t> blob(size);
        detail::check(bnorm_primitive_get_cache_blob(get(), &size, blob.data()));
        return blob;
    }

    /// The C descriptor, which lives as long as the primitive.
    const_bnorm_primitive_desc_t get_primitive_desc() const {
        return detail::ask<const_bnorm_primitive_desc_t>(bnorm_primitive_get_primitive_desc, get());
    }

    /// The operation that it runs.
    kind get_kind() const {
        return static_cast<kind>(detail::ask<bnorm_primitive_kind_t>(
            bnorm_primitive_desc_query, get_primitive_desc(), bnorm_query_primitive_kind, 0));
    }

    /// Runs the primitive on memories keyed by `BNORM_ARG_*`; see bnorm_primitive_execute().
    void execute(const stream &astream, const std::unordered_map<int, memory> &args) const {
        const detail::argument_list list(args);
        detail::check(bnorm_primitive_execute(get(), astream.get(), list.size(), list.data()));
    }

    /// Runs it, or a part of it, on plain pointers and on the calling thread; see
    /// bnorm_primitive_execute_direct(). Not in oneDNN.
    void execute_direct(std::initializer_list<bnorm_direct_arg_t> args, memory::dim samples = 1,
                        int part = 0, int parts = 1) const {
        detail::check(bnorm_primitive_execute_direct(get(), static_cast<int>(args.size()),
                                                     args.begin(), samples, part, parts));
    }
    /// The direct call, for a list of arguments that was put together at run time.
    void execute_direct(const std::vector<bnorm_direct_arg_t> &args, memory::dim samples = 1,
                        int part = 0, int parts = 1) const {
        detail::check(bnorm_primitive_execute_direct(get(), static_cast<int>(args.size()),
                                                     args.data(), samples, part, parts));
    }
};

/// The C value of a primitive kind.
inline bnorm_primitive_kind_t convert_to_c(primitive::kind v) {
    return static_cast<bnorm_primitive_kind_t>(v);
}

}  // namespace bnorm

#endif
