# Only tools/bench/run builds these, for the machine that it measures.
find_package(Threads REQUIRED)

add_executable(xtc-peak EXCLUDE_FROM_ALL Peak.cpp)
target_link_libraries(xtc-peak PRIVATE Threads::Threads)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
  target_compile_options(xtc-peak PRIVATE -mcpu=native)
else()
  target_compile_options(xtc-peak PRIVATE -march=native)
endif()

add_executable(xtc-onednn EXCLUDE_FROM_ALL OneDnn.cpp)
target_link_libraries(xtc-onednn PRIVATE dnnl)
