xtc_library(xtcInterpreter Elementwise.cpp Interpreter.cpp Movement.cpp
            Reductions.cpp Windows.cpp LINK xtcGraph)
