xtc_library(xtcVerify FiniteDifferences.cpp Reference.cpp
            LINK xtcFormats xtcInterpreter)
