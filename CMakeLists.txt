cmake_minimum_required(VERSION 3.20)

# The header is the one place that states the version.
file(STRINGS include/bnorm_types.h version_lines REGEX "^#define BNORM_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)

project(bnorm VERSION ${version} LANGUAGES C CXX
        DESCRIPTION "Fast, accurate batch normalization with oneDNN's API")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
if(is_top_level)
  option(BUILD_SHARED_LIBS "Build a shared library instead of a static one" ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
  endif()
endif()

option(BNORM_BUILD_TESTS "Build the tests, which need Catch2" OFF)
option(BNORM_BUILD_EXAMPLES "Build the examples" ${is_top_level})
option(BNORM_BUILD_BENCH "Build the benchmark" ${is_top_level})
option(BNORM_OPENMP "Use threads, through OpenMP" ON)
option(BNORM_WERROR "Treat compiler warnings as errors" OFF)
set(BNORM_ONEDNN_ROOT "" CACHE PATH "A oneDNN 3.x for the benchmark and peer tests to compare with")

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
add_compile_options(-Wall -Wextra $<$<BOOL:${BNORM_WERROR}>:-Werror>)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
if(BNORM_OPENMP)
  find_package(OpenMP REQUIRED COMPONENTS CXX)
endif()

add_subdirectory(src)
include(Install)

if(BNORM_BUILD_TESTS OR BNORM_BUILD_BENCH)
  include(OneDnn)
endif()
if(BNORM_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(BNORM_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(BNORM_BUILD_BENCH)
  add_subdirectory(bench)
endif()
