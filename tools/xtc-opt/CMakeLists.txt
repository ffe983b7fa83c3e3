add_executable(xtc-opt Main.cpp)
target_link_libraries(xtc-opt PUBLIC xtcGraph)
xtc_use_mlir(xtc-opt)
