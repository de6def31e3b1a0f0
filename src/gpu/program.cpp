#include "gpu/program.hpp"

#include <vector>

#include "embedded_kernels.hpp"

namespace bnorm::impl::gpu {

Kernel &ProgramCache::kernel(Source source, bool wide, const std::string &defines,
                             const char *name) {
    const std::string options = (wide ? "-DWIDE=1 " : "-DWIDE=0 ") + defines;
    const std::lock_guard lock(mutex_);
    Program &program = programs_[{source, options}];
    if (!program.handle.get()) program.handle = build(source, options);
    Kernel &kernel = program.kernels[name];
    if (!kernel.handle.get()) {
        auto handle =
            create<OwnedKernel>(cl().CreateKernel, "clCreateKernel", program.handle.get(), name);
        kernel.max_group = static_cast<dim_t>(property<size_t>(
            cl().GetKernelWorkGroupInfo, handle.get(), device_, CL_KERNEL_WORK_GROUP_SIZE));
        kernel.handle = std::move(handle);
    }
    return kernel;
}

OwnedProgram ProgramCache::build(Source source, const std::string &options) const {
    using namespace embedded;
    std::vector<const char *> files = {launch_h, storage_cl, reorder_cl};
    if (source == Source::normalize) {
        files = {launch_h, storage_cl, sums_cl, summary_cl, factors_cl, walk_cl, normalize_cl};
    } else if (source == Source::moments_merge) {
        files = {launch_h, storage_cl, sums_cl, summary_cl, moments_merge_cl};
    }
    auto program =
        create<OwnedProgram>(cl().CreateProgramWithSource, "clCreateProgramWithSource", context_,
                             static_cast<cl_uint>(files.size()), files.data(), nullptr);

    // Without -w, some drivers print their warnings.
    const cl_int code = cl().BuildProgram(
        program.get(), 1, &device_, ("-cl-std=CL1.2 -w " + options).c_str(), nullptr, nullptr);
    if (code == CL_SUCCESS) return program;
    size_t bytes = 0;
    cl().GetProgramBuildInfo(program.get(), device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &bytes);
    std::vector<char> log(bytes + 1);
    cl().GetProgramBuildInfo(program.get(), device_, CL_PROGRAM_BUILD_LOG, bytes, log.data(),
                             nullptr);
    check(code, "clBuildProgram", std::string(": ") + log.data());
    return {};
}

}  // namespace bnorm::impl::gpu
