xtc_passes(Fusion)
xtc_library(xtcFusion Body.cpp FuseEpilogues.cpp InlineProducers.cpp
            MergeEqualKernels.cpp LINK xtcKernel)
