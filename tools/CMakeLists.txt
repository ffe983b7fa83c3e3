add_subdirectory(common)
if(XTC_BUILD_COMPILER)
  add_subdirectory(xtc-opt)
endif()
