# A project that knows only oneDNN. run.sh builds it as it is, and again after doc/porting.md's commands.
cmake_minimum_required(VERSION 3.20)
project(runtime LANGUAGES CXX)

find_package(DNNL 3.4 REQUIRED)
find_package(Threads REQUIRED)
if(NOT DNNL_CPU_RUNTIME STREQUAL "THREADPOOL")
  message(FATAL_ERROR "This project brings its own threads, and the library has ${DNNL_CPU_RUNTIME}")
endif()

add_executable(runtime dnnl_pool.cpp main.cpp)
target_compile_features(runtime PRIVATE cxx_std_11)
target_compile_options(runtime PRIVATE -fno-exceptions -Wall -Wextra -Werror)
target_link_libraries(runtime PRIVATE DNNL::dnnl Threads::Threads)
