# The tests of the OpenCL engine, under the label opencl.
set(BNORM_TEST_OPENCL_DEVICES all CACHE STRING "BNORM_OPENCL_DEVICE_TYPE for the tests: all or gpu")

# add_opencl_test(name environment [SKIPPABLE] command...)
function(add_opencl_test name environment)
  if(ARGV2 STREQUAL SKIPPABLE)
    list(POP_FRONT ARGN)
    add_skippable_test(opencl_${name} ${ARGN})
  else()
    add_test(NAME opencl_${name} COMMAND ${ARGN})
  endif()
  # PoCL takes seconds for a program. So tests share general ones unless they say otherwise, and it
  # does not compile each kernel again for each size of launch.
  set_tests_properties(opencl_${name} PROPERTIES LABELS opencl ENVIRONMENT
    "BNORM_TEST_ENGINE=gpu;BNORM_OPENCL_DEVICE_TYPE=${BNORM_TEST_OPENCL_DEVICES};POCL_WORK_GROUP_SPECIALIZATION=0;BNORM_OPENCL_SPECIALIZE=0;${environment}")
endfunction()

add_opencl_test(api "" bnorm_tests "~[kernels]~[large]~[graph]~[host]~[.]")
add_opencl_test(graph "" bnorm_tests "[graph]~[host]")
set_property(TEST opencl_graph APPEND PROPERTY LABELS graph)
add_opencl_test(kernels "" bnorm_tests "[kernels]~[large]~[host]")
# It takes longest, so it starts first.
set_tests_properties(opencl_kernels PROPERTIES COST 1000)
add_opencl_test(large "" bnorm_tests "[large]~[host]")
add_opencl_test(far_offsets_f16 "" SKIPPABLE bnorm_tests "[.far_f16]")
add_opencl_test(far_offsets_f32 "" SKIPPABLE bnorm_tests "[.far_f32]")
# PoCL takes minutes to compile every kernel that these use.
set_property(TEST opencl_kernels opencl_large opencl_far_offsets_f16 APPEND PROPERTY LABELS long)

# The same library, where there is no OpenCL platform or no GPU.
add_test(NAME without_opencl COMMAND bnorm_tests "[.no_gpu]")
set_tests_properties(without_opencl PROPERTIES ENVIRONMENT
  "OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR}/none;OCL_ICD_FILENAMES=;BNORM_OPENCL_DEVICE_TYPE=all")

if(NOT TARGET OpenCL::OpenCL)
  add_skipped_test(opencl_interop "libOpenCL was not found")
  return()
endif()

add_executable(bnorm_opencl_tests opencl_spy.cpp test_opencl.cpp test_opencl_programs.cpp)
target_link_libraries(bnorm_opencl_tests PRIVATE bnorm_test_support OpenCL::OpenCL ${CMAKE_DL_LIBS})
target_compile_options(bnorm_opencl_tests PRIVATE -O0)
set_target_properties(bnorm_opencl_tests PROPERTIES ENABLE_EXPORTS ON)

set(specialized BNORM_OPENCL_SPECIALIZE=1)
add_opencl_test(interop ${specialized} bnorm_opencl_tests)
add_opencl_test(specialized ${specialized} bnorm_opencl_tests "[.specialized]")
set_property(TEST opencl_specialized APPEND PROPERTY LABELS long)
add_opencl_test(objections "" bnorm_opencl_tests "[.objections]")
add_opencl_test(flushing "" SKIPPABLE bnorm_opencl_tests "[.flushing]")
add_opencl_test(locale LOCPATH=${CMAKE_CURRENT_BINARY_DIR} SKIPPABLE bnorm_opencl_tests "[.locale]")
add_opencl_test(out_of_order "" SKIPPABLE bnorm_opencl_tests "[.out_of_order]")
if(EXISTS /usr/share/i18n/locales/de_DE)
  add_test(NAME make_locale COMMAND localedef -i de_DE -f UTF-8 ${CMAKE_CURRENT_BINARY_DIR}/de_DE.UTF-8)
  set_tests_properties(make_locale PROPERTIES FIXTURES_SETUP locale)
  set_tests_properties(opencl_locale PROPERTIES FIXTURES_REQUIRED locale)
endif()
foreach(limit 1 48 128)
  add_opencl_test(groups_of_${limit} BNORM_TEST_GROUP_LIMIT=${limit} bnorm_opencl_tests "[.group_limit]")
endforeach()

# The same device with the worst arithmetic that OpenCL allows.
add_library(bnorm_coarse_device MODULE coarse_device.cpp)
target_link_libraries(bnorm_coarse_device PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})
add_opencl_test(coarse LD_PRELOAD=$<TARGET_FILE:bnorm_coarse_device> bnorm_tests "[kernels]~[large]~[host]")
set_property(TEST opencl_coarse APPEND PROPERTY LABELS long)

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
