# The build machine's Catch2 2 serves any system, because it is only headers.
if(CMAKE_CROSSCOMPILING)
  find_path(BNORM_CATCH2_INCLUDE_DIR catch2/catch.hpp REQUIRED)
  bnorm_add_header_folder(bnorm_catch2_headers ${BNORM_CATCH2_INCLUDE_DIR}/catch2)
  add_library(Catch2::Catch2 ALIAS bnorm_catch2_headers)
else()
  find_package(Catch2 REQUIRED)
endif()

add_library(bnorm_catch2 INTERFACE)
target_include_directories(bnorm_catch2 INTERFACE .)
target_compile_definitions(bnorm_catch2 INTERFACE _USE_MATH_DEFINES)
if(Catch2_VERSION VERSION_GREATER_EQUAL 3)
  target_compile_definitions(bnorm_catch2 INTERFACE BNORM_TEST_CATCH2_V3)
  target_link_libraries(bnorm_catch2 INTERFACE Catch2::Catch2WithMain)
else()
  add_library(bnorm_catch2_main STATIC support/catch2_main.cpp)
  target_link_libraries(bnorm_catch2_main PUBLIC Catch2::Catch2)
  target_compile_options(bnorm_catch2_main PRIVATE -O0 -fno-sanitize=undefined)
  target_link_libraries(bnorm_catch2 INTERFACE bnorm_catch2_main)
endif()

add_library(bnorm_test_support STATIC
  support/checks.cpp support/evaluator.cpp support/floats.cpp support/oracle.cpp support/post_ops.cpp
  support/pages.cpp support/problem.cpp support/samples.cpp support/tensor.cpp)
target_link_libraries(bnorm_test_support PUBLIC bnorm::bnorm bnorm_catch2 Threads::Threads)

# A test that may call skip() runs alone, and stops at its first failure so that no skip can hide one.
function(add_skippable_test name)
  add_test(NAME ${name} COMMAND ${ARGN} --abort)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# A test that this build cannot have is reported as skipped.
function(add_skipped_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
endfunction()

add_subdirectory(gtests)
add_subdirectory(internals)
add_subdirectory(docs)
if(WIN32)
  add_skipped_test(faults "a Windows program cannot replace a DLL's operator new")
else()
  add_subdirectory(faults)
endif()
add_subdirectory(fuzz)
if(TARGET onednn)
  add_subdirectory(peers)
endif()

add_test(NAME layers COMMAND ${CMAKE_COMMAND} -DSOURCES=${PROJECT_SOURCE_DIR}/src
  -P ${CMAKE_CURRENT_SOURCE_DIR}/check_layers.cmake)

# A function that two targets both define could be linked from the one that the CPU cannot run.
get_property(kernel_targets GLOBAL PROPERTY bnorm_kernel_targets)
foreach(name IN LISTS kernel_targets)
  add_test(NAME symbols_of_${name} COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
    "-DFILE=$<TARGET_OBJECTS:bnorm_kernels_${name}>" "-DALLOWED=cpu::${name}::|hwy::N_| [BDRV] "
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
endforeach()
if(BUILD_SHARED_LIBS AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_test(NAME exported_symbols COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOPTIONS=--dynamic
    -DFILE=$<TARGET_FILE:bnorm> "-DALLOWED= T bnorm_[a-z0-9_]+$"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
endif()

# Runs an example with some environment, and looks for a pattern in what it prints.
function(add_output_test name example environment pattern)
  add_test(NAME ${name} COMMAND example_${example})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" PASS_REGULAR_EXPRESSION "${pattern}")
endfunction()

if(BNORM_BUILD_EXAMPLES)
  add_output_test(c_example inference BNORM_VERBOSE=0
    "^.0.00, 0.00. .0.00, 0.00. .0.50, 1.00. .1.00, 2.00. \n$")
  add_output_test(decoder_example decoder BNORM_VERBOSE=0
    "^residual 1 2 5 -8, int8 16 32 79 -127, scale 0.01299\nresidual 3 3 3 2, int8 127 127 127 85, scale 0.00849\n$")
  add_output_test(cpp_example training BNORM_VERBOSE=0
    "^dst: 0.000 0.000 0.894 2.683\ndiff_src: 0.179 -0.537 0.537 -0.179\ndiff_scale: 1.789\ndiff_shift: 2.000\n$")
  add_output_test(verbose_executions inference BNORM_VERBOSE=1
    "^bnorm_verbose,exec,cpu,batch_normalization,simd:[a-z0-9]+,forward_inference,.*flags GR.* ms\n")
  add_output_test(unknown_tuning inference "BNORM_VERBOSE=1;BNORM_CPU_TUNING=wide,1M,32M"
    "ignored unknown BNORM_CPU_TUNING,wide,1M,32M")
  add_output_test(graph_bottleneck graph_bottleneck BNORM_VERBOSE=0
    "become conv2d relu conv2d relu conv2d add relu\n.*become conv2d batchnorm.relu conv2d batchnorm.relu conv2d batchnorm.add.relu\n")
  add_output_test(graph_layer_norm graph_layer_norm BNORM_VERBOSE=0 "= layer_norm.*-1.342 -0.447 0.447 1.342")
  set_tests_properties(graph_bottleneck graph_layer_norm PROPERTIES LABELS graph)
  if(MPI_CXX_FOUND)
    add_test(NAME mpi_example COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:example_synchronized>)
    # Open MPI: loopback only, on however few cores, and in a container as root.
    set(mpi_settings OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo
      OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated OMPI_MCA_rmaps_base_oversubscribe=1
      OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
    set_tests_properties(mpi_example PROPERTIES ENVIRONMENT "${mpi_settings}" TIMEOUT 120)
  else()
    add_skipped_test(mpi_example "MPI was not found")
  endif()
  if(avx2 IN_LIST kernel_targets)
    add_output_test(verbose_dispatch inference "BNORM_VERBOSE=2;BNORM_MAX_CPU_ISA=avx"
      "declined,[^\n]*simd:avx2,[^\n]*above the limit[^\n]*\nbnorm_verbose,chosen,[^\n]*simd:baseline")
  endif()
endif()
