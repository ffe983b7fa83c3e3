xtc_dialect(Kernel)
xtc_tablegen(KernelInterfaces.td KernelInterfaces.h.inc -gen-op-interface-decls)
xtc_tablegen(KernelInterfaces.td KernelInterfaces.cpp.inc -gen-op-interface-defs)
xtc_library(xtcKernel Access.cpp KernelBuilder.cpp KernelDialect.cpp
            KernelOps.cpp LINK xtcGraph)
