add_library(bnorm_bench_shapes STATIC groups.cpp options.cpp shapes.cpp)
target_include_directories(bnorm_bench_shapes PUBLIC .)
target_link_libraries(bnorm_bench_shapes PUBLIC bnorm::bnorm)

add_executable(bnorm_bench
  cliffs.cpp contender.cpp copy_contender.cpp cpu_bench.cpp fusion_suite.cpp fusions.cpp main.cpp
  passes.cpp reorders.cpp report.cpp small_calls.cpp stream_loop.cpp tensors.cpp timing.cpp)
target_link_libraries(bnorm_bench PRIVATE bnorm::bnorm bnorm_bench_shapes)
target_compile_options(bnorm_bench PRIVATE -fopenmp-simd)
if(uses_openmp)
  target_link_libraries(bnorm_bench PRIVATE OpenMP::OpenMP_CXX)
endif()
if(TARGET onednn)
  bnorm_add_onednn_twin(bnorm_bench contender.cpp)
  bnorm_add_onednn_twin(bnorm_bench copy_contender.cpp)
  bnorm_add_onednn_twin(bnorm_bench passes.cpp)
  target_sources(bnorm_bench PRIVATE onednn_rival.cpp)
  target_compile_definitions(bnorm_bench PRIVATE WITH_ONEDNN)
endif()
if(TARGET OpenCL::OpenCL)
  target_sources(bnorm_bench PRIVATE gpu_bench.cpp)
  target_link_libraries(bnorm_bench PRIVATE OpenCL::OpenCL)
  target_compile_definitions(bnorm_bench PRIVATE WITH_OPENCL)

  add_executable(bnorm_gpu_programs EXCLUDE_FROM_ALL
    contender.cpp fusion_suite.cpp inspect/programs.cpp inspect/pretend_driver.cpp)
  target_link_libraries(bnorm_gpu_programs PRIVATE bnorm_bench_shapes OpenCL::OpenCL)
  set_target_properties(bnorm_gpu_programs PROPERTIES ENABLE_EXPORTS ON)
endif()

add_library(bnorm_execute_all MODULE EXCLUDE_FROM_ALL rivals/execute_all.c)
target_link_libraries(bnorm_execute_all PRIVATE bnorm::bnorm)
