#include "common/runtime/primitive.hpp"

#include <chrono>

#include "common/base/error.hpp"
#include "common/base/float_mode.hpp"
#include "common/base/verbose.hpp"

using namespace bnorm::impl;

namespace {

template <class Run>
[[gnu::cold, gnu::noinline]] void run_verbosely(const PrimitiveDesc &desc, Stream *stream,
                                                const Run &run) {
    using Clock = std::chrono::steady_clock;
    if (stream) stream->wait();
    const Clock::time_point start = Clock::now();
    run();
    if (stream) stream->wait();
    const std::chrono::duration<double, std::milli> time = Clock::now() - start;
    print_verbose("exec", concat(desc.describe(), ",", time.count(), " ms").c_str());
}

}  // namespace

bnorm_primitive::bnorm_primitive(const PrimitiveDesc &desc)
    : engine_(desc.operation().engine()),
      implementation_(desc.implementation()),
      checks_values_(desc.operation().has_checks()),
      why_not_directly_{implementation_.why_not_directly(false),
                        implementation_.why_not_directly(true)},
      signature_{desc.operation().specs(), desc.operation().batch(),
                 desc.operation().allows_no_data()},
      desc_(desc.pinned()) {
    desc_.implementation().prepare();
    if (desc_.user_scratchpad().ndims > 0) {
        signature_.specs.emplace_back(BNORM_ARG_SCRATCHPAD, Access::output, Match::bytes,
                                      desc_.user_scratchpad(), engine_);
    }
    if (desc_.library_scratchpad().ndims > 0) {
        scratchpad_ = std::make_unique<Memory>(desc_.library_scratchpad(),
                                               desc_.operation().engine(), BNORM_MEMORY_ALLOCATE);
    }
}

template <class Run>
[[gnu::always_inline]] inline void bnorm_primitive::check_and_run(const Arguments &args,
                                                                  Stream *stream,
                                                                  const Run &run) const {
    const NearestRounding nearest;
    if (checks_values_) desc_.operation().check(args);
    if (verbose(Verbosity::executions)) return run_verbosely(desc_, stream, run);
    run();
}

[[gnu::hot]] void bnorm_primitive::execute(Stream &stream, const bnorm_exec_arg_t *given,
                                           int count) const {
    require(stream.engine.get() == &engine_,
            "stream is on another engine; it must be on the primitive's");
    if (stream.executes_on_caller) stream.wait();
    Arguments args(signature_, given, count);
    if (scratchpad_) args.set_scratchpad(*scratchpad_);
    check_and_run(args, &stream, [&] { implementation_.execute(stream, args); });
}

[[gnu::hot]] void bnorm_primitive::execute_directly(const bnorm_direct_arg_t *given, int count,
                                                    dim_t samples, Part part) const {
    require(part.count > 0, "parts is ", part.count, "; it must be positive");
    require(part.index >= 0 && part.index < part.count, "part is ", part.index,
            "; it must be from 0 to ", part.count - 1);
    if (const char *why_not = why_not_directly_[part.count > 1 ? 1 : 0])
        fail(bnorm_unimplemented, why_not);
    const Arguments args(signature_, given, count, samples);
    check_and_run(args, nullptr, [&] { implementation_.execute_directly(part, args); });
}
