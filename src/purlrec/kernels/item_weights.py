"""The product of two sparse matrices, as a dense one."""

from purlrec.kernels.compiler import Floats, Ints, kernel


@kernel
def spread(
    out: Floats,
    indptr: Ints,
    sources: Ints,
    amounts: Floats,
    weight_indptr: Ints,
    targets: Ints,
    weights: Floats,
) -> None:
    """out += A @ B, for two CSR matrices."""
    for row in range(len(out)):
        total = out[row]
        for entry in range(indptr[row], indptr[row + 1]):
            source, amount = sources[entry], amounts[entry]
            for link in range(weight_indptr[source], weight_indptr[source + 1]):
                total[targets[link]] += amount * weights[link]
