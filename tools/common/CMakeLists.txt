add_library(xtcCommandLine STATIC CommandLine.cpp)
target_link_libraries(xtcCommandLine PUBLIC CLI11::CLI11 xtcFormats)
target_compile_definitions(xtcCommandLine PRIVATE
                           XTC_VERSION="${PROJECT_VERSION}")
