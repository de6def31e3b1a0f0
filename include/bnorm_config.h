/// @file
/// How the library was built.

#ifndef BNORM_CONFIG_H
#define BNORM_CONFIG_H

/// Marks the functions that the shared library exports.
#ifndef BNORM_API
#if defined(_WIN32) && defined(BNORM_DLL_EXPORTS)
#define BNORM_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define BNORM_API __attribute__((visibility("default")))
#else
#define BNORM_API
#endif
#endif

/// @name Runtimes, as reported in bnorm_version_t
/// @{
#define BNORM_RUNTIME_NONE 0U        ///< The build has no such engine.
#define BNORM_RUNTIME_SEQ 1U         ///< The calling thread alone.
#define BNORM_RUNTIME_OMP 2U         ///< OpenMP's threads.
#define BNORM_RUNTIME_TBB 4U         ///< No build of bnorm has it.
#define BNORM_RUNTIME_THREADPOOL 8U  ///< The library's own threads.
#define BNORM_RUNTIME_OCL 256U       ///< OpenCL.
#define BNORM_RUNTIME_SYCL 512U      ///< No build of bnorm has it.
#define BNORM_RUNTIME_DPCPP BNORM_RUNTIME_SYCL
#define BNORM_RUNTIME_ZE 1024U  ///< No build of bnorm has it.
/// @}

/// @name The runtimes of a default build
/// The CMake target and the pkg-config file of any other build redefine them.
/// @{
#ifndef BNORM_CPU_RUNTIME
/// Where the threads come from: OMP, THREADPOOL or SEQ.
#define BNORM_CPU_RUNTIME BNORM_RUNTIME_OMP
#endif
#ifndef BNORM_GPU_RUNTIME
/// OCL, or NONE in a build without the OpenCL engine.
#define BNORM_GPU_RUNTIME BNORM_RUNTIME_OCL
#endif
#define BNORM_CPU_THREADING_RUNTIME BNORM_CPU_RUNTIME
/// @}

#endif
