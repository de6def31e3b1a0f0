# Defines the target onednn if oneDNN 3.x is at hand. It is for comparison only: libbnorm never
# links it.
find_package(dnnl 3 CONFIG QUIET HINTS "${BNORM_ONEDNN_ROOT}")
if(dnnl_FOUND)
  message(STATUS "Comparing with oneDNN ${dnnl_VERSION}")
  add_library(onednn INTERFACE)
  # It may bring C++ and OpenMP runtimes that are newer than the compiler's. The whole program
  # must then load those, so both libraries also share one pool of threads.
  get_target_property(onednn_library DNNL::dnnl LOCATION)
  get_filename_component(onednn_folder ${onednn_library} DIRECTORY)
  target_include_directories(onednn SYSTEM INTERFACE
    $<TARGET_PROPERTY:DNNL::dnnl,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(onednn INTERFACE
    -Wl,--allow-shlib-undefined,-rpath,${onednn_folder},${onednn_library})
else()
  message(STATUS "oneDNN 3.x not found: the benchmark and peer tests go without it")
endif()

# Also compiles `source` for oneDNN, by undoing the renaming that ports a program to bnorm.
function(bnorm_add_onednn_twin target source)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REPLACE bnorm dnnl text "${text}")
  string(REPLACE BNORM DNNL text "${text}")
  # A header has the library in its name, so that the twins include its twin.
  string(REPLACE bnorm dnnl name ${source})
  if(name STREQUAL source)
    set(name onednn_${source})
  endif()
  set(twin ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(WRITE ${twin}.new "${text}")
  configure_file(${twin}.new ${twin} COPYONLY)
  target_sources(${target} PRIVATE ${twin})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE onednn)
endfunction()
