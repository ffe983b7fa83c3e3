add_library(xtcExecutor STATIC Arenas.cpp KernelLibrary.cpp Library.cpp OneDnn.cpp
            OneDnnApi.cpp Program.cpp Routine.cpp)
target_link_libraries(xtcExecutor PUBLIC xtcDevices PRIVATE ${CMAKE_DL_LIBS})
