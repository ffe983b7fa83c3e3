add_executable(xtc Inspect.cpp Job.cpp Main.cpp)
target_link_libraries(xtc PUBLIC xtcCommandLine xtcCpu xtcOnnx xtcPipeline)
xtc_use_mlir(xtc)
