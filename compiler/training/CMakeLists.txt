xtc_passes(Training)
xtc_library(xtcTraining BuildTrainingPass.cpp BuiltinLosses.cpp Choices.cpp
            Entry.cpp Filler.cpp Fingerprint.cpp InGraphLoss.cpp Optimizer.cpp
            Random.cpp SampleAnalysis.cpp Training.cpp
            LINK xtcAutodiff xtcFormats xtcSimplify)
