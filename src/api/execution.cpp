// The entry points that a program calls again and again.
#include "api/boundary.hpp"
#include "common/runtime/primitive.hpp"

using namespace bnorm::impl;

[[gnu::hot]] bnorm_status_t bnorm_primitive_execute(const_bnorm_primitive_t primitive,
                                                    bnorm_stream_t stream, int nargs,
                                                    const bnorm_exec_arg_t *args) {
    return guard([&] { BNORM_NON_NULL(primitive).execute(BNORM_NON_NULL(stream), args, nargs); });
}

[[gnu::hot]] bnorm_status_t bnorm_primitive_execute_direct(const_bnorm_primitive_t primitive,
                                                           int nargs,
                                                           const bnorm_direct_arg_t *args,
                                                           bnorm_dim_t samples, int part,
                                                           int parts) {
    return guard([&] {
        BNORM_NON_NULL(primitive).execute_directly(args, nargs, samples, {part, parts});
    });
}
