add_subdirectory(unit)

if(XTC_BUILD_COMPILER)
  add_subdirectory(onnx)
  add_subdirectory(unit/compiler)
  add_test(NAME lit
           COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv --no-progress-bar
                   -Dbuild=${PROJECT_BINARY_DIR} -Dllvm=${LLVM_TOOLS_BINARY_DIR}
                   ${CMAKE_CURRENT_SOURCE_DIR}/lit)
endif()
