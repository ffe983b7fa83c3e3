find_library(HWLOC_LIBRARY hwloc REQUIRED)

add_library(xtcDevices STATIC Barrier.cpp Memory.cpp Processor.cpp Team.cpp
            Topology.cpp)
target_link_libraries(xtcDevices PUBLIC xtcFormats PRIVATE ${HWLOC_LIBRARY} gomp)
