find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

add_executable(xtc-translate Main.cpp)
target_link_libraries(xtc-translate PUBLIC xtcOnnx onnx)
xtc_use_mlir(xtc-translate)
