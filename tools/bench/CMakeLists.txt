# Only tools/bench/run builds these, for the machine that it measures.
find_package(Threads REQUIRED)

# xtc_peak(<target> <compiler flags>...) adds xtc-peak-<target> to xtc-peak.
add_custom_target(xtc-peak)
function(xtc_peak target)
  add_executable(xtc-peak-${target} EXCLUDE_FROM_ALL Peak.cpp)
  target_link_libraries(xtc-peak-${target} PRIVATE Threads::Threads)
  target_compile_options(xtc-peak-${target} PRIVATE ${ARGN})
  add_dependencies(xtc-peak xtc-peak-${target})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
  xtc_peak(native -mcpu=native)
else()
  xtc_peak(native -march=native)
  xtc_peak(avx512 -mavx512f)
  xtc_peak(avx2 -mavx2 -mfma)
endif()

add_executable(xtc-onednn EXCLUDE_FROM_ALL OneDnn.cpp)
target_link_libraries(xtc-onednn PRIVATE dnnl)
