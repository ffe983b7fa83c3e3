# Of the first matrix product's loops that are one block, prints the one with the most fused multiply-adds.
/^[a-z][^ \t]*:/ { inside = /^contract_/ && !products++ }
/^\.LBB/ { label = $1; sub(":", "", label); block = ""; count = 0 }
/fmla|vfmadd/ { ++count }
{ block = block $0 "\n" }
inside && $NF == label && count > most { most = count; hottest = block }
END { printf "%s", hottest }
