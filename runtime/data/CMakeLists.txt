find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(DEFLATE_LIBRARY deflate REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

add_library(xtcData STATIC Array.cpp Cifar.cpp Classes.cpp Column.cpp Dataset.cpp
            Idx.cpp Inflate.cpp Npy.cpp Npz.cpp SampleOrder.cpp Source.cpp
            image/Decode.cpp image/Framing.cpp image/ImageFiles.cpp
            image/ImageFolder.cpp image/ImageList.cpp image/ImageLoader.cpp
            image/Jpeg.cpp image/Png.cpp image/Resampler.cpp image/Transform.cpp)
target_link_libraries(xtcData PUBLIC xtcFormats
                      PRIVATE xtcDevices JPEG::JPEG PNG::PNG ZLIB::ZLIB
                      nlohmann_json::nlohmann_json ${DEFLATE_LIBRARY} ${ZIP_LIBRARY})
# GCC vectorizes these only at -O3. Without fused products, every processor gets
# the same crops and the same filter weights.
set_source_files_properties(image/Framing.cpp image/Resampler.cpp image/Transform.cpp
                            PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")
