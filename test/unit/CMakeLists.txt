find_package(GTest REQUIRED)
find_package(JPEG REQUIRED)

# Freestanding, as the kernels that xtc generates are.
add_library(xtcTestKernels MODULE Kernels.cpp)
target_compile_options(xtcTestKernels PRIVATE -ffreestanding -fno-exceptions
                       -fno-stack-protector)
target_link_options(xtcTestKernels PRIVATE -nostdlib)

add_executable(xtc-unit-tests Support.cpp
               data/CifarTest.cpp
               data/DatasetTest.cpp
               data/ImageTest.cpp
               devices/DevicesTest.cpp
               devices/PlacementTest.cpp
               executor/ProgramTest.cpp
               formats/ArtifactTest.cpp
               formats/SolverTest.cpp
               trainer/TrainTest.cpp)
target_link_libraries(xtc-unit-tests PRIVATE xtcTrainer GTest::gtest_main JPEG::JPEG)
target_compile_definitions(xtc-unit-tests PRIVATE
                           XTC_TEST_KERNELS="$<TARGET_FILE:xtcTestKernels>")
# Optimizing them would take far longer than running them.
target_compile_options(xtc-unit-tests PRIVATE -O0)
set_target_properties(xtc-unit-tests PROPERTIES CXX_STANDARD 17
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(xtc-unit-tests xtcTestKernels)

add_test(NAME unit COMMAND xtc-unit-tests --gtest_brief=1)
add_test(NAME layering
         COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/layering.py
                 ${PROJECT_SOURCE_DIR} $<TARGET_FILE:xtrun>)
