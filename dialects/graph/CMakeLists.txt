xtc_dialect(Graph)
xtc_library(xtcGraph GraphBuilder.cpp GraphDialect.cpp GraphFolds.cpp
            GraphOps.cpp)
