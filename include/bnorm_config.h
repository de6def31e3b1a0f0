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
#define BNORM_RUNTIME_NONE 0U
#define BNORM_RUNTIME_SEQ 1U
#define BNORM_RUNTIME_OMP 2U
#define BNORM_RUNTIME_TBB 4U
#define BNORM_RUNTIME_THREADPOOL 8U
#define BNORM_RUNTIME_OCL 256U
#define BNORM_RUNTIME_SYCL 512U
#define BNORM_RUNTIME_DPCPP BNORM_RUNTIME_SYCL
#define BNORM_RUNTIME_ZE 1024U
/// @}

/// @name The runtimes of a default build
/// The CMake target and the pkg-config file of any other build redefine them.
/// @{
#ifndef BNORM_CPU_RUNTIME
#define BNORM_CPU_RUNTIME BNORM_RUNTIME_OMP
#endif
#ifndef BNORM_GPU_RUNTIME
#define BNORM_GPU_RUNTIME BNORM_RUNTIME_OCL
#endif
#define BNORM_CPU_THREADING_RUNTIME BNORM_CPU_RUNTIME
/// @}

#endif
