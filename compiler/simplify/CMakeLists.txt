xtc_passes(Simplify)
xtc_library(xtcSimplify Constants.cpp Decompose.cpp FactorSums.cpp Passes.cpp
            Rewrites.cpp LINK xtcInterpreter)
