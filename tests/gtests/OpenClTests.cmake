# The tests of the OpenCL engine, under the label opencl.
set(BNORM_TEST_OPENCL_DEVICES all CACHE STRING "BNORM_OPENCL_DEVICE_TYPE for the tests: all or gpu")

target_sources(bnorm_tests PRIVATE test_gpu_plan.cpp ${PROJECT_SOURCE_DIR}/src/gpu/plan.cpp)

function(add_opencl_test name environment)
  add_test(NAME opencl_${name} COMMAND ${ARGN})
  # PoCL would otherwise compile each kernel again for each size of launch.
  set_tests_properties(opencl_${name} PROPERTIES LABELS opencl ENVIRONMENT
    "BNORM_TEST_ENGINE=gpu;BNORM_OPENCL_DEVICE_TYPE=${BNORM_TEST_OPENCL_DEVICES};POCL_WORK_GROUP_SPECIALIZATION=0;${environment}")
endfunction()

add_opencl_test(api "" bnorm_tests "~[kernels]~[large]~[graph]~[host]~[.]")
add_opencl_test(graph "" bnorm_tests "[graph]~[host]")
set_property(TEST opencl_graph APPEND PROPERTY LABELS graph)
add_opencl_test(kernels "" bnorm_tests "[kernels]~[large]~[host]")
# It takes longest, so it starts first.
set_tests_properties(opencl_kernels PROPERTIES COST 1000)
add_opencl_test(large "" bnorm_tests "[large]~[host]")

# The same library, where there is no OpenCL platform or no GPU.
add_test(NAME without_opencl COMMAND bnorm_tests "[.no_gpu]")
set_tests_properties(without_opencl PROPERTIES ENVIRONMENT
  "OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR}/none;OCL_ICD_FILENAMES=;BNORM_OPENCL_DEVICE_TYPE=all")

if(NOT TARGET OpenCL::OpenCL)
  message(WARNING "libOpenCL was not found, so the tests that call OpenCL themselves are skipped")
  return()
endif()

add_executable(bnorm_opencl_tests test_opencl.cpp)
target_link_libraries(bnorm_opencl_tests PRIVATE bnorm_test_support OpenCL::OpenCL ${CMAKE_DL_LIBS})
target_compile_options(bnorm_opencl_tests PRIVATE -O0)
set_target_properties(bnorm_opencl_tests PROPERTIES ENABLE_EXPORTS ON)

add_opencl_test(interop "" bnorm_opencl_tests)
add_opencl_test(locale LOCPATH=${CMAKE_CURRENT_BINARY_DIR} bnorm_opencl_tests "[.locale]")
if(EXISTS /usr/share/i18n/locales/de_DE)
  add_test(NAME make_locale COMMAND localedef -i de_DE -f UTF-8 ${CMAKE_CURRENT_BINARY_DIR}/de_DE.UTF-8)
  set_tests_properties(make_locale PROPERTIES FIXTURES_SETUP locale)
  set_tests_properties(opencl_locale PROPERTIES FIXTURES_REQUIRED locale)
endif()
foreach(limit 1 48 64)
  add_opencl_test(groups_of_${limit} BNORM_TEST_GROUP_LIMIT=${limit} bnorm_opencl_tests "[.group_limit]")
endforeach()
if(BNORM_BUILD_EXAMPLES)
  add_opencl_test(example "" example_opencl)
  set_tests_properties(opencl_example PROPERTIES PASS_REGULAR_EXPRESSION "-1.342 -0.447 0.447 1.342")
endif()

find_program(BNORM_OCLGRIND oclgrind)
if(BNORM_OCLGRIND)
  # Oclgrind 21.10 cannot interpret some of what optimizing and inlining leave in the code.
  add_opencl_test(oclgrind "" ${BNORM_OCLGRIND} --check-api --data-races --uninitialized --max-wgsize 8
    --build-options "-cl-opt-disable -Dalways_inline=unused"
    $<TARGET_FILE:bnorm_opencl_tests> "[.every_kernel]")
  # Oclgrind reports on stderr, and leaves the exit status alone.
  set_tests_properties(opencl_oclgrind PROPERTIES LABELS emulated
    FAIL_REGULAR_EXPRESSION "Kernel: |OpenCL runtime error|OCLGRIND FATAL")
endif()
