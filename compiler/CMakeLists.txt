add_subdirectory(autodiff)
add_subdirectory(interpreter)
add_subdirectory(simplify)
add_subdirectory(training)
