set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# What all code that includes the library's private headers is built with.
add_library(bnorm_internal INTERFACE)
target_include_directories(bnorm_internal INTERFACE . ../include)
# A loop's vector body and its scalar tail must round alike, or bits would depend on the tiling.
target_compile_options(bnorm_internal INTERFACE -ffp-contract=off)
# The loops that ask for it are vectorized, with or without OpenMP's threads.
target_compile_options(bnorm_internal INTERFACE -fopenmp-simd)
# A C caller may pass any int as an enumeration, and our checks of it must not be optimized away.
target_compile_options(bnorm_internal INTERFACE -fno-strict-enums)
# GCC clears a small struct with `rep stos`, whose start costs a small execution a twentieth.
add_library(bnorm_quick_clears INTERFACE)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  target_compile_options(bnorm_quick_clears INTERFACE -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign)
endif()
target_link_libraries(bnorm_internal INTERFACE bnorm_quick_clears)

# An execution may be on a small stack. One that is too small must fault on its guard page.
add_library(bnorm_stack_limits INTERFACE)
include(CheckCXXCompilerFlag)
# Windows always probes, and the option crashes MinGW's GCC.
if(NOT WIN32)
  check_cxx_compiler_flag("-Werror -fstack-clash-protection" BNORM_COMPILER_PROBES_STACK)
endif()
target_compile_options(bnorm_stack_limits INTERFACE
  $<$<BOOL:${BNORM_COMPILER_PROBES_STACK}>:-fstack-clash-protection>
  $<$<CONFIG:Release>:-Wframe-larger-than=10240>)

add_library(bnorm api/service.cpp)
include(Sources)
bnorm_add_sources(api COLD
  api/attributes.cpp
  api/engine.cpp
  api/idle_settings.cpp
  api/memory.cpp
  api/memory_desc.cpp
  api/names.cpp
  api/operations.cpp
  api/post_ops.cpp
  api/primitive.cpp
  api/quantities.cpp
  api/threadpool_interop.cpp)
bnorm_add_sources(execution api/execution.cpp)
bnorm_add_sources(ops COLD
  common/ops/batch_norm.cpp
  common/ops/folding.cpp
  common/ops/fusions.cpp
  common/ops/group_norm.cpp
  common/ops/late_reorder.cpp
  common/ops/layer_norm.cpp
  common/ops/moments_merge.cpp
  common/ops/normalization.cpp
  common/ops/reorder.cpp
  common/ops/stepped_operation.cpp)
bnorm_add_sources(common
  common/base/error.cpp
  common/base/names.cpp
  common/base/text.cpp
  common/base/verbose.cpp
  common/memory/blob.cpp
  common/memory/derived_desc.cpp
  common/memory/format_tag.cpp
  common/memory/memory_desc.cpp
  common/memory/numbering.cpp
  common/memory/overlap.cpp
  common/runtime/arguments.cpp
  common/runtime/memory.cpp
  common/runtime/open_batch.cpp
  common/runtime/operation.cpp
  common/runtime/primitive.cpp
  common/runtime/primitive_desc.cpp
  common/norm/merged_axes.cpp
  common/norm/problem.cpp
  common/norm/rest.cpp)
bnorm_add_sources(cpu
  cpu/platform/host_storage.cpp
  cpu/platform/isa.cpp
  cpu/platform/scratch.cpp
  cpu/platform/thread_memory.cpp
  cpu/platform/threads.cpp
  cpu/platform/tuning.cpp
  cpu/platform/workers.cpp
  cpu/copy/matrix.cpp
  cpu/copy/strided.cpp
  cpu/strip/operands.cpp
  cpu/strip/strip.cpp
  cpu/strip/window.cpp
  cpu/reorder/boxes.cpp
  cpu/reorder/in_tiles.cpp
  cpu/reorder/with_steps.cpp
  cpu/engine.cpp
  cpu/folding.cpp
  cpu/impl_list.cpp
  cpu/moments_merge.cpp)
bnorm_add_sources(drivers
  cpu/execution/driver.cpp
  cpu/execution/execution.cpp
  cpu/execution/fused_steps.cpp
  cpu/execution/lost_variances.cpp
  cpu/execution/mask.cpp
  cpu/channels/driver.cpp
  cpu/channels/groups.cpp
  cpu/channels/masked_walker.cpp
  cpu/channels/normalizer.cpp
  cpu/channels/parameter_sums.cpp
  cpu/channels/phases.cpp
  cpu/channels/pipeline.cpp
  cpu/channels/pipeline_choices.cpp
  cpu/channels/plan.cpp
  cpu/channels/planned_reduction.cpp
  cpu/channels/reference_walker.cpp
  cpu/channels/schedules.cpp
  cpu/channels/vector_walker.cpp
  cpu/channels/view.cpp
  cpu/rows/cursor.cpp
  cpu/rows/driver.cpp
  cpu/rows/lone_rows.cpp
  cpu/rows/parameters.cpp
  cpu/rows/plan.cpp
  cpu/rows/worker.cpp)
bnorm_add_sources(graph COLD
  graph/api.cpp
  graph/batchnorm_patterns.cpp
  graph/graph.cpp
  graph/inference.cpp
  graph/norm_pattern.cpp
  graph/partition.cpp
  graph/print.cpp
  graph/rewrite.cpp
  graph/row_and_group_patterns.cpp)
add_library(bnorm::bnorm ALIAS bnorm)
add_library(BNORM::bnorm ALIAS bnorm)
include(System)
include(KernelTargets)
if(BNORM_OPENCL)
  include(OpenCl)
else()
  target_compile_definitions(bnorm PUBLIC BNORM_GPU_RUNTIME=BNORM_RUNTIME_NONE)
endif()

target_include_directories(bnorm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(bnorm PRIVATE $<BUILD_INTERFACE:bnorm_internal>)
if(uses_openmp)
  target_link_libraries(bnorm PRIVATE OpenMP::OpenMP_CXX)
  target_link_libraries(bnorm_cpu PUBLIC OpenMP::OpenMP_CXX)
else()
  target_compile_definitions(bnorm PUBLIC BNORM_CPU_RUNTIME=BNORM_RUNTIME_${cpu_runtime})
endif()
# The version follows oneDNN's API, and the soname our own ABI, which has never changed.
set_target_properties(bnorm PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

execute_process(COMMAND git --git-dir=${PROJECT_SOURCE_DIR}/.git rev-parse --verify HEAD
  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit N/A)
endif()
set_source_files_properties(api/service.cpp PROPERTIES COMPILE_DEFINITIONS BNORM_COMMIT="${commit}")
