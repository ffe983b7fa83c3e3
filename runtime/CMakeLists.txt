add_subdirectory(formats)
add_subdirectory(devices)
add_subdirectory(executor)
