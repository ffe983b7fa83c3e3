find_package(Protobuf REQUIRED)

foreach(schema solver manifest)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${schema}.pb)
  add_custom_command(
    OUTPUT ${generated}.cc ${generated}.h
    COMMAND ${Protobuf_PROTOC_EXECUTABLE} -I ${PROJECT_SOURCE_DIR}
            --cpp_out ${PROJECT_BINARY_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.proto
    DEPENDS ${schema}.proto)
  list(APPEND schemas ${generated}.cc)
endforeach()

add_library(xtcFormats STATIC ${schemas})
target_link_libraries(xtcFormats PUBLIC protobuf::libprotobuf)
