add_executable(xtc Inspect.cpp Job.cpp Main.cpp Verify.cpp)
target_link_libraries(xtc PUBLIC xtcCommandLine xtcCpu xtcExecutor
                      xtcOnnx xtcPipeline xtcVerify)
xtc_use_mlir(xtc)
