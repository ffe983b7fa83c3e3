xtc_library(xtcOnnxExport Export.cpp Inference.cpp OpenBatch.cpp
            LINK xtcFormats xtcOnnx)
target_link_libraries(xtcOnnxExport PRIVATE onnx_proto)
target_compile_definitions(xtcOnnxExport PRIVATE
                           XTC_VERSION="${PROJECT_VERSION}")
