# A program of their own, because these tests replace operator new and OpenCL.
add_executable(bnorm_fault_tests heap.cpp test_faults.cpp test_lifetimes.cpp)
target_link_libraries(bnorm_fault_tests PRIVATE bnorm_test_support)
target_compile_options(bnorm_fault_tests PRIVATE -O0)

add_test(NAME faults COMMAND bnorm_fault_tests "~[gpu]~[large]")
set_tests_properties(faults PROPERTIES ENVIRONMENT "OMP_WAIT_POLICY=passive;OMP_NUM_THREADS=2" TIMEOUT 300)
add_test(NAME cycles COMMAND bnorm_fault_tests "[large]")
set_tests_properties(cycles PROPERTIES LABELS "large;long")

if(BNORM_OPENCL)
  target_sources(bnorm_fault_tests PRIVATE opencl.cpp)
  target_include_directories(bnorm_fault_tests SYSTEM PRIVATE ${BNORM_OPENCL_INCLUDE_DIR})
  target_link_libraries(bnorm_fault_tests PRIVATE bnorm_internal ${CMAKE_DL_LIBS})
  set_target_properties(bnorm_fault_tests PROPERTIES ENABLE_EXPORTS ON)
  add_opencl_test(faults "" bnorm_fault_tests "~[host]")
endif()
