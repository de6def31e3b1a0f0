add_executable(bnorm_tests
  test_accuracy.cpp
  test_conversions.cpp
  test_descriptors.cpp
  test_execution.cpp
  test_gradients.cpp
  test_known_cases.cpp
  test_memory.cpp
  test_oracle.cpp
  test_reorder.cpp
  test_service.cpp
  test_threads.cpp)
target_link_libraries(bnorm_tests PRIVATE bnorm_test_support)
if(TARGET bnorm_bench_shapes)
  target_sources(bnorm_tests PRIVATE test_bench_shapes.cpp)
  target_link_libraries(bnorm_tests PRIVATE bnorm_bench_shapes)
endif()
if(BNORM_OPENMP)
  target_link_libraries(bnorm_tests PRIVATE OpenMP::OpenMP_CXX)
endif()
# The support code does the heavy work; the cases themselves build much faster unoptimized.
target_compile_options(bnorm_tests PRIVATE -O0)

add_test(NAME api COMMAND bnorm_tests "~[kernels]~[large]~[.]")
add_test(NAME kernels COMMAND bnorm_tests "[kernels]~[large]")
add_test(NAME large COMMAND bnorm_tests "[large]")
add_test(NAME isa_limit COMMAND bnorm_tests "[.first_call]")
set_tests_properties(isa_limit PROPERTIES ENVIRONMENT BNORM_MAX_CPU_ISA=ALL)
set_tests_properties(large PROPERTIES PROCESSORS 2)
