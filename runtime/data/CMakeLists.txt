find_package(ZLIB REQUIRED)
find_library(DEFLATE_LIBRARY deflate REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

add_library(xtcData STATIC Array.cpp Column.cpp Dataset.cpp Idx.cpp Inflate.cpp
            Npy.cpp Npz.cpp SampleOrder.cpp Source.cpp)
target_link_libraries(xtcData PUBLIC xtcFormats
                      PRIVATE xtcDevices ZLIB::ZLIB ${DEFLATE_LIBRARY} ${ZIP_LIBRARY})
