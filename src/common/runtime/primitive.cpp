#include "common/runtime/primitive.hpp"

#include <chrono>

#include "common/base/error.hpp"
#include "common/base/float_mode.hpp"
#include "common/base/verbose.hpp"
#include "common/runtime/arguments.hpp"

using namespace bnorm::impl;

bnorm_primitive::bnorm_primitive(const PrimitiveDesc &desc)
    : desc_(desc.pinned()), specs_(desc.operation().specs()) {
    desc_.implementation().prepare();
    Engine &engine = desc_.operation().engine();
    if (desc_.user_scratchpad().ndims > 0) {
        specs_.push_back({BNORM_ARG_SCRATCHPAD, Access::output, Match::bytes,
                          &desc_.user_scratchpad(), &engine});
    }
    if (desc_.library_scratchpad().ndims > 0) {
        scratchpad_ = std::make_unique<bnorm_memory>(desc_.library_scratchpad(), engine,
                                                     BNORM_MEMORY_ALLOCATE);
    }
}

void bnorm_primitive::execute(Stream &stream, const bnorm_exec_arg_t *given, int count) const {
    const Operation &operation = desc_.operation();
    require(stream.engine.get() == &operation.engine(),
            "stream is on another engine; it must be on the primitive's");
    if (stream.executes_on_caller) stream.wait();
    const NearestRounding nearest;
    Arguments args(specs_, given, count, operation.allows_no_data());
    operation.check(args);
    if (scratchpad_) args.set_scratchpad(*scratchpad_);
    if (!verbose(Verbosity::executions)) return desc_.implementation().execute(stream, args);

    using Clock = std::chrono::steady_clock;
    stream.wait();
    const Clock::time_point start = Clock::now();
    desc_.implementation().execute(stream, args);
    stream.wait();
    const std::chrono::duration<double, std::milli> time = Clock::now() - start;
    print_verbose("exec", concat(desc_.describe(), ",", time.count(), " ms").c_str());
}
