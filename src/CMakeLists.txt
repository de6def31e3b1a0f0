set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# What all code that includes the library's private headers is built with.
add_library(bnorm_internal INTERFACE)
target_include_directories(bnorm_internal INTERFACE . ../include)
# A loop's vector body and its scalar tail must round alike, or bits would depend on the tiling.
target_compile_options(bnorm_internal INTERFACE -ffp-contract=off)
# A C caller may pass any int as an enumeration, and our checks of it must not be optimized away.
target_compile_options(bnorm_internal INTERFACE -fno-strict-enums)

add_library(bnorm
  api/attributes.cpp
  api/engine.cpp
  api/memory.cpp
  api/memory_desc.cpp
  api/operations.cpp
  api/primitive.cpp
  api/service.cpp
  common/arguments.cpp
  common/batch_norm.cpp
  common/derived_desc.cpp
  common/error.cpp
  common/folding.cpp
  common/format_tag.cpp
  common/layer_norm.cpp
  common/memory.cpp
  common/memory_desc.cpp
  common/merged_axes.cpp
  common/moments_merge.cpp
  common/names.cpp
  common/normalization.cpp
  common/numbering.cpp
  common/operation.cpp
  common/overlap.cpp
  common/primitive.cpp
  common/primitive_desc.cpp
  common/problem.cpp
  common/reorder.cpp
  common/text.cpp
  common/verbose.cpp
  cpu/binding.cpp
  cpu/caches.cpp
  cpu/driver.cpp
  cpu/engine.cpp
  cpu/folding.cpp
  cpu/grid.cpp
  cpu/host_storage.cpp
  cpu/impl_list.cpp
  cpu/isa.cpp
  cpu/moments_merge.cpp
  cpu/phases.cpp
  cpu/plan.cpp
  cpu/reference_sweep.cpp
  cpu/reorder.cpp
  cpu/schedules.cpp
  cpu/staging.cpp
  cpu/strided.cpp
  cpu/threads.cpp
  cpu/vector_sweep.cpp
  cpu/view.cpp
  graph/api.cpp
  graph/batchnorm_patterns.cpp
  graph/graph.cpp
  graph/inference.cpp
  graph/norm_pattern.cpp
  graph/partition.cpp
  graph/print.cpp
  graph/rewrite.cpp)
add_library(bnorm::bnorm ALIAS bnorm)
include(KernelTargets)
if(BNORM_OPENCL)
  include(OpenCl)
else()
  target_compile_definitions(bnorm PUBLIC BNORM_GPU_RUNTIME=BNORM_RUNTIME_NONE)
endif()

target_include_directories(bnorm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(bnorm PRIVATE $<BUILD_INTERFACE:bnorm_internal>)
if(BNORM_OPENMP)
  target_link_libraries(bnorm PRIVATE OpenMP::OpenMP_CXX)
else()
  target_compile_definitions(bnorm PUBLIC BNORM_CPU_RUNTIME=BNORM_RUNTIME_SEQ)
endif()
set_target_properties(bnorm PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Hidden visibility does not cover instances of the standard library's templates.
if(BUILD_SHARED_LIBS AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(bnorm PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  # Unloading would take OpenMP's runtime from under its idle threads.
  target_link_options(bnorm PRIVATE LINKER:-z,nodelete)
endif()

execute_process(COMMAND git --git-dir=${PROJECT_SOURCE_DIR}/.git rev-parse --verify HEAD
  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit N/A)
endif()
set_source_files_properties(api/service.cpp PROPERTIES COMPILE_DEFINITIONS BNORM_COMMIT="${commit}")
