add_executable(xtc-opt Main.cpp)
target_link_libraries(xtc-opt PUBLIC xtcCpu xtcOneDnn xtcPipeline xtcTraining)
xtc_use_mlir(xtc-opt)
