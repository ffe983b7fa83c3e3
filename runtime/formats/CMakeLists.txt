find_package(Protobuf REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

foreach(schema solver manifest checkpoint)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${schema}.pb)
  add_custom_command(
    OUTPUT ${generated}.cc ${generated}.h
    COMMAND ${Protobuf_PROTOC_EXECUTABLE} -I ${PROJECT_SOURCE_DIR}
            --cpp_out ${PROJECT_BINARY_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.proto
    DEPENDS ${schema}.proto)
  list(APPEND schemas ${generated}.cc)
endforeach()

add_library(xtcFormats STATIC ${schemas} Artifact.cpp Container.cpp Files.cpp
            HostTensor.cpp Layout.cpp Manifest.cpp Names.cpp Scalars.cpp
            Schedule.cpp SolverOverlay.cpp SolverText.cpp Targets.cpp
            WeightLoading.cpp Weights.cpp)
target_link_libraries(xtcFormats PUBLIC protobuf::libprotobuf fmt::fmt
                      PRIVATE nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})
# Batches pass through these conversions, and GCC vectorizes them only at -O3.
set_source_files_properties(HostTensor.cpp PROPERTIES COMPILE_OPTIONS -O3)
