add_library(xtcData STATIC Array.cpp Cifar.cpp Classes.cpp Column.cpp Dataset.cpp
            Gzip.cpp Idx.cpp Npy.cpp SampleOrder.cpp Source.cpp
            image/Decode.cpp image/Framing.cpp image/ImageFiles.cpp
            image/ImageFolder.cpp image/ImageList.cpp image/ImageLoader.cpp
            image/Resampler.cpp image/Transform.cpp)
target_include_directories(xtcData SYSTEM PRIVATE ${Random123_INCLUDE_DIR})
target_link_libraries(xtcData PUBLIC xtcFormats
                      PRIVATE xtcDevices nlohmann_json::nlohmann_json)

function(add_unless_absent library source)
  if(NOT lib${library} IN_LIST XTC_ABSENT_LIBRARIES)
    target_sources(xtcData PRIVATE ${source})
    target_link_libraries(xtcData PRIVATE lib::${library})
  endif()
endfunction()
add_unless_absent(deflate Inflate.cpp)
add_unless_absent(jpeg image/Jpeg.cpp)
add_unless_absent(png image/Png.cpp)
add_unless_absent(zip Npz.cpp)
# Last, because a static libpng or libzip needs it too.
target_link_libraries(xtcData PRIVATE ZLIB::ZLIB)
if(XTC_ABSENT_LIBRARIES)
  list(JOIN XTC_ABSENT_LIBRARIES ", " absent)
  target_compile_definitions(xtcData PUBLIC XTC_ABSENT_LIBRARIES="${absent}")
endif()

# GCC vectorizes these only at -O3. Without fused products, every processor gets
# the same crops and the same filter weights.
set_source_files_properties(image/Framing.cpp image/Resampler.cpp image/Transform.cpp
                            PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")
