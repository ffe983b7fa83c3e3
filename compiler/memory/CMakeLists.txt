xtc_passes(Memory)
xtc_library(xtcMemory HoistWeightWork.cpp LegalizeWrites.cpp Packing.cpp
            PlaceBarriers.cpp PlanMemory.cpp LINK xtcPlan)
