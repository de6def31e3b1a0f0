#include "gpu/runtime/program.hpp"

#include <algorithm>
#include <vector>

#include "embedded_kernels.hpp"

namespace bnorm::impl::gpu {

const char *source_hash() { return embedded::hash; }

ProgramCache::ProgramCache(cl_context context, cl_device_id device)
    : context_(context), device_(device), instructions_(instructions_of(device)) {}

Kernel &ProgramCache::kernel(const Defines &program, const char *name) {
    const std::lock_guard lock(mutex_);
    Program &found = compiled(program);
    Kernel &kernel = found.kernels[name];
    if (!kernel.handle.get()) {
        auto handle =
            create<OwnedKernel>(cl().CreateKernel, "clCreateKernel", found.handle.get(), name);
        kernel.max_group = static_cast<dim_t>(property<size_t>(
            cl().GetKernelWorkGroupInfo, handle.get(), device_, CL_KERNEL_WORK_GROUP_SIZE));
        kernel.handle = std::move(handle);
    }
    return kernel;
}

// A program has a place for a binary for each device of its context.
std::string ProgramCache::binary(const Defines &program) {
    const std::lock_guard lock(mutex_);
    Program &found = compiled(program);
    if (!found.binary.empty()) return found.binary;
    cl_program handle = found.handle.get();
    const auto devices =
        list_property<cl_device_id>(cl().GetProgramInfo, handle, CL_PROGRAM_DEVICES);
    const auto sizes = list_property<size_t>(cl().GetProgramInfo, handle, CL_PROGRAM_BINARY_SIZES);
    std::vector<std::string> binaries(sizes.size());
    std::vector<char *> places;
    for (size_t i = 0; i < sizes.size(); ++i) {
        binaries[i].resize(sizes[i]);
        places.push_back(binaries[i].data());
    }
    check(cl().GetProgramInfo(handle, CL_PROGRAM_BINARIES, places.size() * sizeof(char *),
                              places.data(), nullptr),
          "clGetProgramInfo");
    found.binary =
        binaries.at(std::find(devices.begin(), devices.end(), device_) - devices.begin());
    return found.binary;
}

void ProgramCache::adopt(const Defines &program, const std::string &binary) {
    const std::lock_guard lock(mutex_);
    Program &entry = programs_[program];
    if (entry.handle.get()) return;
    const size_t size = binary.size();
    const auto *bytes = reinterpret_cast<const unsigned char *>(binary.data());
    entry.handle =
        build(create<OwnedProgram>(cl().CreateProgramWithBinary, "clCreateProgramWithBinary",
                                   context_, 1U, &device_, &size, &bytes, nullptr),
              program);
}

ProgramCache::Program &ProgramCache::compiled(const Defines &defines) {
    Program &program = programs_[defines];
    if (program.handle.get()) return program;
    const Defines of_device = define("HAS_FMA", int{instructions_.has_fma}) +
                              define("DIVIDES_EXACTLY", int{divides_exactly(defines)});
    const char *text[] = {of_device.c_str(), defines.c_str(), embedded::source};
    program.handle =
        build(create<OwnedProgram>(cl().CreateProgramWithSource, "clCreateProgramWithSource",
                                   context_, 3U, text, nullptr),
              defines);
    return program;
}

bool ProgramCache::divides_exactly(const Defines &defines) const {
    return instructions_.divides_exactly && defines.find(exact_division) != Defines::npos;
}

OwnedProgram ProgramCache::build(OwnedProgram program, const Defines &defines) const {
    // Without -w, some drivers print their warnings.
    std::string options = "-cl-std=CL1.2 -w";
    if (divides_exactly(defines)) options += " -cl-fp32-correctly-rounded-divide-sqrt";
    const cl_int code =
        cl().BuildProgram(program.get(), 1, &device_, options.c_str(), nullptr, nullptr);
    std::string log;
    if (code == CL_BUILD_PROGRAM_FAILURE) {
        log = ": " +
              text_property(cl().GetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG);
    }
    check(code, "clBuildProgram", log);
    return program;
}

}  // namespace bnorm::impl::gpu
