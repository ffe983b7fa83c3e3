xtc_passes(OneDnn)
xtc_library(xtcOneDnn FormCalls.cpp OneDnnTarget.cpp LINK xtcLowering)
