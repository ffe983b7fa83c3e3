find_package(nlohmann_json REQUIRED)

add_executable(xtrun Commands.cpp Main.cpp)
target_link_libraries(xtrun PRIVATE xtcCommandLine xtcTrainer
                      nlohmann_json::nlohmann_json)
