find_library(HWLOC_LIBRARY hwloc REQUIRED)
find_package(Threads REQUIRED)

add_library(xtcDevices STATIC Barrier.cpp Cgroup.cpp Host.cpp Launcher.cpp
            Memory.cpp Placement.cpp Processor.cpp Team.cpp Topology.cpp)
target_link_libraries(xtcDevices PUBLIC xtcFormats Threads::Threads
                      PRIVATE ${HWLOC_LIBRARY} gomp)
