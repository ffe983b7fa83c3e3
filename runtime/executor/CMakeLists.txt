add_library(xtcExecutor STATIC KernelLibrary.cpp Program.cpp
            Routine.cpp)
target_link_libraries(xtcExecutor PUBLIC xtcDevices PRIVATE ${CMAKE_DL_LIBS})
