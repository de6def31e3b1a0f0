# Defines bnorm_highway: Google Highway's headers. Its library is never linked.
find_path(BNORM_HIGHWAY_INCLUDE_DIR hwy/highway.h DOC "The folder that holds hwy/highway.h")
set(highway_headers "${BNORM_HIGHWAY_INCLUDE_DIR}/hwy")

# Later versions state their number in another file.
if(BNORM_HIGHWAY_INCLUDE_DIR)
  file(STRINGS "${highway_headers}/highway.h" highway_is_too_old REGEX "^#define HWY_MAJOR 0")
endif()

if(NOT BNORM_HIGHWAY_INCLUDE_DIR OR highway_is_too_old)
  message(STATUS "Highway 1.x is not installed; fetching 1.4.0")
  include(FetchContent)
  # A SOURCE_SUBDIR that does not exist keeps Highway's own build out of ours.
  FetchContent_Declare(highway
    GIT_REPOSITORY https://github.com/google/highway.git
    GIT_TAG 2607d3b5b0113992fe84d3848859eae13b3b52c1
    SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(highway)
  set(highway_headers "${highway_SOURCE_DIR}/hwy")
endif()

bnorm_add_header_folder(bnorm_highway "${highway_headers}")
