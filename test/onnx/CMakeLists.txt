find_package(GTest REQUIRED)
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

add_executable(onnx-tests ConformanceTest.cpp DamagedFilesTest.cpp Harness.cpp
                          TorchExportsTest.cpp)
target_link_libraries(onnx-tests PUBLIC xtcOnnx xtcInterpreter onnx GTest::gmock
                                        GTest::gtest_main)
target_compile_definitions(onnx-tests PRIVATE
                           XTC_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
set_target_properties(onnx-tests PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
xtc_use_mlir(onnx-tests)
add_test(NAME onnx COMMAND onnx-tests)
