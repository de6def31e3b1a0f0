find_package(Catch2 REQUIRED)
find_package(Threads REQUIRED)

add_library(bnorm_catch2 INTERFACE)
target_include_directories(bnorm_catch2 INTERFACE .)
if(Catch2_VERSION VERSION_GREATER_EQUAL 3)
  target_compile_definitions(bnorm_catch2 INTERFACE BNORM_TEST_CATCH2_V3)
  target_link_libraries(bnorm_catch2 INTERFACE Catch2::Catch2WithMain)
else()
  add_library(bnorm_catch2_main STATIC support/catch2_main.cpp)
  target_link_libraries(bnorm_catch2_main PUBLIC Catch2::Catch2)
  target_compile_options(bnorm_catch2_main PRIVATE -O0)
  target_link_libraries(bnorm_catch2 INTERFACE bnorm_catch2_main)
endif()

add_library(bnorm_test_support STATIC
  support/floats.cpp support/oracle.cpp support/problem.cpp support/tensor.cpp)
target_link_libraries(bnorm_test_support PUBLIC bnorm::bnorm bnorm_catch2 Threads::Threads)

add_subdirectory(gtests)
