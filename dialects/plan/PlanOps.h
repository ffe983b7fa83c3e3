// The plan dialect. PlanOps.td specifies it.

#ifndef XTC_DIALECTS_PLAN_PLANOPS_H
#define XTC_DIALECTS_PLAN_PLANOPS_H

#include "dialects/kernel/KernelOps.h"

#include "mlir/IR/BuiltinOps.h"

#include "dialects/plan/PlanDialect.h.inc"
#include "dialects/plan/PlanEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/plan/PlanAttrs.h.inc"
#define GET_OP_CLASSES
#include "dialects/plan/PlanOps.h.inc"

#endif
