import tvm
from tvm import auto_scheduler, te


def define(n):
    A, W = te.placeholder((n, 12), name="A"), te.placeholder((n, 20), name="W")
    B = te.compute((n, 12), lambda i, j: A[i, j] + 1, name="B")
    C = te.compute((n, 20), lambda i, j: W[i, j] + 2, name="C")
    k = te.reduce_axis((0, 12), name="k")
    D = te.compute((n,), lambda i: te.sum(A[i, k], axis=k), name="D")
    return [A, W, B, C, D]


@auto_scheduler.register_workload
def three_outputs(n):
    return define(n)


for tensors in (define(24), three_outputs(40)):
    tvm.lower(te.create_schedule([it.op for it in tensors[2:]]), tensors)
