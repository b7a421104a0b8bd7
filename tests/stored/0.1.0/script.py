# Übung 3: 行列
import tvm
from tvm import auto_scheduler, te

n = te.var("n")
A = te.placeholder((n, 24), name="A")
B = te.placeholder((24, 20), name="B")
k = te.reduce_axis((0, 24), name="k")
C = te.compute((n, 20), lambda i, j: te.sum(A[i, k] * B[k, j], axis=k), name="C")
s = te.create_schedule(C.op)
outer, inner = s[C].split(C.op.axis[0], factor=4)
s[C].unroll(inner)
tvm.lower(s, [A, B, C], name="first")
tvm.lower(te.create_schedule(C.op), [A, B, C], name="second")
