xtc_dialect(Plan)
xtc_library(xtcPlan PlanOps.cpp LINK xtcKernel)
