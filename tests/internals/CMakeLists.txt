# These tests call the library's private functions, so they link its objects.
add_executable(bnorm_internal_tests test_cpu_plan.cpp test_types.cpp)
target_link_libraries(bnorm_internal_tests PRIVATE
  bnorm_internal bnorm_catch2 bnorm_common bnorm_cpu bnorm_drivers bnorm_ops bnorm_system)
get_property(kernel_targets GLOBAL PROPERTY bnorm_kernel_targets)
foreach(name IN LISTS kernel_targets)
  target_link_libraries(bnorm_internal_tests PRIVATE bnorm_kernels_${name})
endforeach()
if(BNORM_OPENCL)
  target_sources(bnorm_internal_tests PRIVATE test_gpu_plan.cpp ${PROJECT_SOURCE_DIR}/src/gpu/norm/plan.cpp)
endif()
target_compile_options(bnorm_internal_tests PRIVATE -O0)
add_test(NAME internals COMMAND bnorm_internal_tests)
