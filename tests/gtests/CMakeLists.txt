add_executable(bnorm_tests
  test_accuracy.cpp
  test_attributes.cpp
  test_batches.cpp
  test_blocks_and_blobs.cpp
  test_conversions.cpp
  test_descriptors.cpp
  test_direct.cpp
  test_execution.cpp
  test_float8.cpp
  test_folding.cpp
  test_fusions.cpp
  test_gradients.cpp
  test_graph.cpp
  test_group_norm.cpp
  test_hints.cpp
  test_huge.cpp
  test_in_place.cpp
  test_known_cases.cpp
  test_late_shapes.cpp
  test_layer_norm.cpp
  test_masks.cpp
  test_memory.cpp
  test_open_batches.cpp
  test_options.cpp
  test_oracle.cpp
  test_phases.cpp
  test_post_ops.cpp
  test_processes.cpp
  test_random.cpp
  test_range.cpp
  test_reorder.cpp
  test_running_stats.cpp
  test_service.cpp
  test_stashes.cpp
  test_threadpool.cpp
  test_threads.cpp)
target_link_libraries(bnorm_tests PRIVATE bnorm_test_support)
if(WIN32)
  add_skipped_test(stack "a Windows thread cannot be given its stack")
  add_skipped_test(fork "Windows has no fork")
else()
  target_sources(bnorm_tests PRIVATE test_stack.cpp)
  add_skippable_test(stack bnorm_tests "[.stack]")
endif()
if(TARGET bnorm_bench_shapes)
  target_sources(bnorm_tests PRIVATE test_bench_shapes.cpp)
  target_link_libraries(bnorm_tests PRIVATE bnorm_bench_shapes)
endif()
if(uses_openmp)
  target_link_libraries(bnorm_tests PRIVATE OpenMP::OpenMP_CXX)
endif()
# The support code does the heavy work; the cases themselves build much faster unoptimized.
target_compile_options(bnorm_tests PRIVATE -O0)
set_source_files_properties(test_huge.cpp PROPERTIES COMPILE_OPTIONS -O2)
# Most of a file's time goes to Catch2's header, so several share it. clang-tidy looks for their
# settings beside the file that joins them.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(bnorm_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 7)
  configure_file(../.clang-tidy .clang-tidy COPYONLY)
endif()

add_test(NAME api COMMAND bnorm_tests "~[kernels]~[large]~[graph]~[.]")
add_test(NAME graph COMMAND bnorm_tests "[graph]")
set_tests_properties(graph PROPERTIES LABELS graph)
add_test(NAME kernels COMMAND bnorm_tests "[kernels]~[large]")
# The plans of other machines, with caches so small that these problems outgrow them.
foreach(tuning narrow,4,32 wide,4,32 mesh,4,32 mesh)
  add_test(NAME tuning_${tuning} COMMAND bnorm_tests "[kernels]~[large]")
  set_tests_properties(tuning_${tuning} PROPERTIES
    ENVIRONMENT "BNORM_CPU_TUNING=${tuning};OMP_WAIT_POLICY=passive;BNORM_TEST_COVERED_IMPLS=simd:baseline,ref:any")
endforeach()
add_test(NAME large COMMAND bnorm_tests "[large]")
add_test(NAME isa_limit COMMAND bnorm_tests "[.first_call]")
set_tests_properties(isa_limit PROPERTIES ENVIRONMENT BNORM_MAX_CPU_ISA=ALL)
# Waiting threads would otherwise spin on the cores that other tests need.
set_tests_properties(api kernels large PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
set_property(TEST api APPEND PROPERTY ENVIRONMENT BNORM_MAX_CPU_ISA=ALL)
set_tests_properties(large PROPERTIES LABELS "large;long")
if(uses_openmp)
  add_test(NAME fewer_threads COMMAND bnorm_tests "The thread count may change*")
  set_tests_properties(fewer_threads PROPERTIES ENVIRONMENT OMP_THREAD_LIMIT=3)
elseif(cpu_runtime STREQUAL SEQ)
  add_skipped_test(thread_counts "this build has one thread")
endif()
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_skippable_test(pinned_first bnorm_tests "[.pinned_first]")
  set_tests_properties(pinned_first PROPERTIES ENVIRONMENT OMP_NUM_THREADS=)
  if(uses_openmp)
    add_skippable_test(bound_by_openmp bnorm_tests "[.bound_by_openmp]")
    set_tests_properties(bound_by_openmp PROPERTIES ENVIRONMENT "OMP_PROC_BIND=true;OMP_NUM_THREADS=")
  endif()
endif()
add_skippable_test(far_offsets_f16 bnorm_tests "[.far_f16]")
add_skippable_test(far_offsets_f32 bnorm_tests "[.far_f32]")

if(BUILD_SHARED_LIBS)
  add_executable(bnorm_load_and_unload load_and_unload.cpp)
  target_include_directories(bnorm_load_and_unload PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(bnorm_load_and_unload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  add_test(NAME load_and_unload COMMAND bnorm_load_and_unload $<TARGET_FILE:bnorm>)
  set_tests_properties(load_and_unload PROPERTIES ENVIRONMENT OMP_NUM_THREADS=2 TIMEOUT 120)
endif()

# Emulation shows that the kernels are right, not how fast they are. Arm's four instruction sets share
# their source, and each takes its own quarter of the random problems.
function(add_emulated_test best_implementation quarter cases)
  add_test(NAME emulated_${best_implementation} COMMAND ${ARGN} $<TARGET_FILE:bnorm_tests> ${cases})
  set_tests_properties(emulated_${best_implementation} PROPERTIES
    LABELS emulated ENVIRONMENT "BNORM_TEST_BEST_IMPL=simd:${best_implementation};BNORM_TEST_QUARTER=${quarter}")
endfunction()

if(CMAKE_CROSSCOMPILING_EMULATOR AND CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_emulated_test(neon 3 "[kernels]~[large]" ${CMAKE_CROSSCOMPILING_EMULATOR} -cpu cortex-a53)
  foreach(bits 128 256 512)
    math(EXPR bytes "${bits} / 8")
    math(EXPR quarter "${bits} / 256")
    add_emulated_test(sve${bits} ${quarter} "[kernels]~[large]"
      ${CMAKE_CROSSCOMPILING_EMULATOR} -cpu max,pauth=off,sve-default-vector-length=${bytes})
    set_property(TEST emulated_sve${bits} APPEND PROPERTY
      ENVIRONMENT BNORM_TEST_COVERED_IMPLS=simd:neon,simd:baseline,ref:any)
  endforeach()
elseif(CMAKE_CXX_FLAGS MATCHES BNORM_SOFTWARE_AVX512)
  add_library(bnorm_avx512_instructions OBJECT ../avx512/instructions.cpp)
  target_compile_options(bnorm_avx512_instructions PRIVATE -mavx512f -mavx512bw -mf16c)
  target_link_libraries(bnorm_tests PRIVATE bnorm_avx512_instructions)
  # The second run reaches the loops that prefetch and stream.
  foreach(tuning wide mesh,4,32)
    add_test(NAME emulated_avx512_${tuning} COMMAND bnorm_tests "[kernels]~[large]")
    set_tests_properties(emulated_avx512_${tuning} PROPERTIES LABELS emulated ENVIRONMENT
      "BNORM_CPU_TUNING=${tuning};BNORM_TEST_BEST_IMPL=simd:avx512_bf16;BNORM_TEST_COVERED_IMPLS=simd:avx2,simd:baseline,ref:any")
  endforeach()
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT CMAKE_CROSSCOMPILING)
  find_program(BNORM_QEMU_X86 qemu-x86_64)
  if(BNORM_QEMU_X86)
    # This model has nothing past SSE3. The same kernels take every case natively, so this run only
    # looks for wider instructions, with the cases that draw random problems.
    add_emulated_test(baseline 0 "The best implementation*,Random*[kernels]~[large],Any*[kernels]~[large]"
      ${BNORM_QEMU_X86} -cpu qemu64)
  endif()
endif()

# The C++ headers need neither exceptions nor more than C++11.
add_executable(bnorm_without_exceptions without_exceptions.cpp)
target_link_libraries(bnorm_without_exceptions PRIVATE bnorm::bnorm)
target_compile_options(bnorm_without_exceptions PRIVATE -O0 -fno-exceptions -fno-rtti)
set_target_properties(bnorm_without_exceptions PROPERTIES CXX_STANDARD 11)
add_test(NAME without_exceptions COMMAND bnorm_without_exceptions)
set_tests_properties(without_exceptions PROPERTIES
  PASS_REGULAR_EXPRESSION "an empty descriptor.*bnorm: invalid_arguments: dims.0. is -1")

if(BNORM_OPENCL AND CMAKE_CROSSCOMPILING)
  add_skipped_test(opencl "a cross build has no OpenCL driver to run on")
elseif(BNORM_OPENCL)
  include(OpenClTests.cmake)
endif()
