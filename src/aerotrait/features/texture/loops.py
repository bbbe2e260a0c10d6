"""The compiled loops of texture. Numba is slow to import, so import this module where it is used.

A grey image is uint16, and a pixel that is left out holds `levels`, one past the last level.
"""

import numpy as np

from aerotrait.core.compiling import inner, kernel

_LOG2 = np.log2(np.maximum(np.arange(1024), 1))
_TOLERANCE = 1e-9


@kernel()
def quantise(
    values: np.ndarray, inside: np.ndarray, lowest: float, highest: float, levels: int
) -> tuple[np.ndarray, float]:
    grey = np.empty(values.shape, np.uint16)
    flat, chosen, out = values.ravel(), inside.ravel(), grey.reshape(-1)
    scale = levels / (highest - lowest)
    kept = clipped = 0
    for at in range(flat.size):
        level = (flat[at] - lowest) * scale
        keep = chosen[at] & (abs(level) < np.inf)
        kept += keep
        clipped += keep & ((level < 0) | (level > levels + 1e-3))
        out[at] = np.int32(min(max(level, 0.0), levels - 1.0) if keep else levels)
    return grey, clipped / max(kept, 1)


@kernel()
def cooccurrences(grey: np.ndarray, levels: int, distance: int) -> np.ndarray:
    """Pairs across, down and along both diagonals. Left-out pixels fill a last row and column."""
    rows, columns = grey.shape
    counts = np.zeros((4, levels + 1, levels + 1), np.uint32)
    across, down, falling, rising = counts[0], counts[1], counts[2], counts[3]
    inner = max(columns - distance, 0)
    for row in range(rows):
        left, right = grey[row], grey[row, distance:]
        if row + distance >= rows:
            for at in range(inner):
                across[left[at], right[at]] += 1
            continue
        low_left, low_right = grey[row + distance], grey[row + distance, distance:]
        # One pass over four tables: equal neighbours would make a single counter wait on itself.
        for at in range(inner):
            across[left[at], right[at]] += 1
            down[left[at], low_left[at]] += 1
            falling[left[at], low_right[at]] += 1
            rising[right[at], low_left[at]] += 1
        for at in range(inner, columns):
            down[left[at], low_left[at]] += 1
    return counts


@kernel()
def haralick_features(counts: np.ndarray) -> np.ndarray:
    """The 14 features, averaged over the directions that have pairs."""
    features, one, found = np.zeros(14), np.zeros(14), 0
    for table in counts:
        used = _used_levels(table)
        if not len(used):
            continue
        joint, total = np.empty((len(used), len(used))), 0.0
        for a in range(len(used)):
            for b in range(len(used)):
                pairs = table[used[a], used[b]] + table[used[b], used[a]]
                joint[a, b] = pairs
                total += float(pairs)
        marginal = _features(joint, total, used, one)
        one[13] = _maximal_correlation(joint, total, marginal)
        found += 1
        for at in range(14):
            features[at] += one[at]
    for at in range(14):
        features[at] = features[at] / found if found else np.nan
    return features


@kernel()
def features_of_runs(
    image: np.ndarray,
    counted: np.ndarray,
    runs: np.ndarray,
    firsts: np.ndarray,
    limits: tuple[float, float],
    levels: int,
    distance: int,
) -> np.ndarray:
    """For each plot, the 14 features and the share that was clipped.

    Each of the `runs` is a row, a first column and a length. A plot's begin at its `firsts`.
    """
    table = np.full((len(firsts) - 1, 15), np.nan)
    for plot in range(len(table)):
        if firsts[plot] < firsts[plot + 1]:
            values, inside = _cut_out(image, counted, runs[firsts[plot] : firsts[plot + 1]])
            grey, table[plot, 14] = quantise(values, inside, limits[0], limits[1], levels)
            features = haralick_features(cooccurrences(grey, levels, distance))
            for at in range(14):
                table[plot, at] = features[at]
    return table


@inner()
def _cut_out(
    image: np.ndarray, counted: np.ndarray, runs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The box around some runs of an image, and which of its pixels are in them and count."""
    top, left, bottom, right = len(image), image.shape[1], 0, 0
    for run in range(len(runs)):
        row, first, length = runs[run, 0], runs[run, 1], runs[run, 2]
        top, bottom = min(top, row), max(bottom, row + 1)
        left, right = min(left, first), max(right, first + length)
    values = np.zeros((bottom - top, right - left), np.float32)
    inside = np.zeros(values.shape, np.bool_)
    for run in range(len(runs)):
        row, first, length = runs[run, 0], runs[run, 1], runs[run, 2]
        _copy(image[row, first:], values[row - top, first - left :], length)
        _copy(counted[row, first:], inside[row - top, first - left :], length)
    return values, inside


@inner()
def _copy(source: np.ndarray, target: np.ndarray, length: int) -> None:
    """Numba compiles and runs this loop much faster than an assignment to a slice."""
    for at in range(length):
        target[at] = source[at]


@inner()
def _used_levels(table: np.ndarray) -> np.ndarray:
    levels = len(table) - 1
    seen = np.zeros(levels, np.uint32)
    for level in range(levels):
        row = np.uint32(0)
        for other in range(levels):
            seen[other] |= table[level, other]
            row |= table[level, other]
        seen[level] |= row
    return np.flatnonzero(seen)


@inner()
def _features(joint: np.ndarray, total: float, used: np.ndarray, out: np.ndarray) -> np.ndarray:
    size = used[-1] + 1
    marginal, sums, gaps = np.zeros(size), np.zeros(2 * size), np.zeros(size)
    energy = entropy = 0.0
    log_total = np.log2(total)
    for a in range(len(used)):
        for b in range(a + 1):
            if joint[a, b]:
                share, copies = joint[a, b] / total, 1 if a == b else 2
                marginal[used[a]] += share * copies / 2
                marginal[used[b]] += share * copies / 2
                sums[used[a] + used[b]] += share * copies
                gaps[used[a] - used[b]] += share * copies
                energy += share * share * copies
                entropy += share * max(log_total - _log2_of_count(joint[a, b]), 0.0) * copies
    _, variance, own_entropy = _moments(marginal)
    mean_gap, out[9], out[10] = _moments(gaps)
    out[5], out[6], out[7] = _moments(sums)
    out[0], out[1], out[3], out[8] = energy, out[9] + mean_gap**2, variance, entropy
    out[2] = 1 - out[1] / (2 * variance) if len(used) > 1 else 1.0
    out[4] = 0
    for gap in range(size):
        out[4] += gaps[gap] / (1 + gap * gap)
    # In a symmetric matrix, HXY1 and HXY2 are both twice the marginal's entropy.
    shared = max(2 * own_entropy - entropy, 0.0)
    out[11] = -shared / own_entropy if own_entropy > 0 else 0.0
    out[12] = np.sqrt(1 - np.exp(-2 * shared))
    for a in range(len(used)):
        marginal[a] = marginal[used[a]]
    return marginal


@inner()
def _moments(shares: np.ndarray) -> tuple[float, float, float]:
    mean = variance = entropy = 0.0
    for value in range(len(shares)):
        mean += value * shares[value]
    for value in range(len(shares)):
        if shares[value]:
            variance += (value - mean) ** 2 * shares[value]
            entropy -= shares[value] * np.log2(shares[value])
    return mean, variance, entropy


@inner()
def _log2_of_count(count: float) -> float:
    return _LOG2[int(count)] if count < len(_LOG2) else np.log2(count)


@inner()
def _maximal_correlation(joint: np.ndarray, total: float, marginal: np.ndarray) -> float:
    # Haralick's Q is similar to the square of the symmetric matrix p(i, j) / √(p(i) p(j)). With
    # its eigenvalue 1 taken out, the root of Q's second eigenvalue is the largest one left.
    size = len(joint)
    roots, inverses = np.empty(size), np.empty(size)
    for a in range(size):
        roots[a] = np.sqrt(marginal[a])
        inverses[a] = 1 / np.sqrt(marginal[a] * total)
    for a in range(size):
        for b in range(size):
            joint[a, b] = joint[a, b] * inverses[a] * inverses[b] - roots[a] * roots[b]
    return _spectral_radius(joint)


@inner()
def _spectral_radius(matrix: np.ndarray) -> float:
    """By Lanczos's method: finding all eigenvalues would cost more than the other 13 features."""
    size = len(matrix)
    basis, diagonal, off_squared = np.empty((size + 1, size)), np.empty(size), np.zeros(size + 1)
    for at in range(size):
        basis[0, at] = 1 + (at + 1) * (at + 1) * 0.6180339887 % 1 + 4 * at / size
    length, radius = np.sqrt(_dot(basis[0], basis[0])), 0.0
    for step in range(size):
        vector, following = basis[step], basis[step + 1]
        for at in range(size):
            vector[at] /= length
        for at in range(size):
            following[at] = _dot(matrix[at], vector)
        diagonal[step] = _dot(following, vector)
        for earlier in range(step, -1, -1):
            overlap = _dot(following, basis[earlier])
            for at in range(size):
                following[at] -= overlap * basis[earlier, at]
        off_squared[step + 1] = _dot(following, following)
        length = np.sqrt(off_squared[step + 1])
        exhausted = length < _TOLERANCE or step == size - 1
        if exhausted or step % 6 == 5:
            previous, radius = radius, _tridiagonal_radius(diagonal, off_squared, step + 1)
            if exhausted or radius - previous < _TOLERANCE:
                break
    return radius


@inner()
def _tridiagonal_radius(diagonal: np.ndarray, off_squared: np.ndarray, size: int) -> float:
    """By bisection: x exceeds it when x - T and x + T both have positive pivots."""
    low, high = 0.0, 1.0
    while high - low > _TOLERANCE / 2:
        x, above, below, beyond = (low + high) / 2, 1.0, 1.0, True
        for at in range(size):
            above = x - diagonal[at] - off_squared[at] / above
            below = x + diagonal[at] - off_squared[at] / below
            beyond &= (above > 0) & (below > 0)
        low, high = (low, x) if beyond else (x, high)
    return low


@inner(fastmath={"reassoc"})
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for at in range(len(a)):
        total += a[at] * b[at]
    return total


@kernel()
def window_measures(grey: np.ndarray, levels: int, radius: int, shift: int) -> np.ndarray:
    rows, columns = grey.shape
    out = np.full((8, rows, columns), np.nan, np.float32)
    most = (2 * radius + 1) ** 2
    pairs, counts = np.empty((most, 2), np.int64), np.zeros((levels, levels), np.int64)
    logs, closeness = np.zeros(most + 1), np.empty(levels)
    for count in range(1, most + 1):
        logs[count] = np.log(count)
    for gap in range(levels):
        closeness[gap] = 1 / (1 + gap * gap)
    for row in range(rows):
        for column in range(columns):
            found = 0
            for r in range(max(row - radius, 0), min(row + radius + 1, rows - shift)):
                for c in range(max(column - radius, 0), min(column + radius + 1, columns - shift)):
                    pairs[found, 0], pairs[found, 1] = grey[r, c], grey[r + shift, c + shift]
                    found += max(grey[r, c], grey[r + shift, c + shift]) < levels
            if found and grey[row, column] < levels:
                measures = _window(pairs, found, counts, logs, closeness)
                for at in range(8):
                    out[at, row, column] = measures[at]
    return out


@inner()
def _window(
    pairs: np.ndarray, n: int, counts: np.ndarray, logs: np.ndarray, closeness: np.ndarray
) -> tuple[float, ...]:
    sum_i = sum_j = sum_ii = sum_jj = sum_ij = gaps = alike = 0
    close = information = 0.0
    for at in range(n):
        i, j = pairs[at, 0], pairs[at, 1]
        counts[i, j] += 1
        sum_i, sum_j, gaps = sum_i + i, sum_j + j, gaps + abs(i - j)
        sum_ii, sum_jj, sum_ij = sum_ii + i * i, sum_jj + j * j, sum_ij + i * j
        close += closeness[abs(i - j)]
    for at in range(n):
        count = counts[pairs[at, 0], pairs[at, 1]]
        counts[pairs[at, 0], pairs[at, 1]] = 0
        alike += count * count
        information += count * (logs[n] - logs[count])
    spread_i, spread_j = n * sum_ii - sum_i**2, n * sum_jj - sum_j**2
    spread = np.sqrt(float(spread_i) * spread_j)
    correlation = (n * sum_ij - sum_i * sum_j) / spread if spread else 1.0
    contrast = (sum_ii + sum_jj - 2 * sum_ij) / n
    return (
        sum_i / n, spread_i / n**2, close / n, contrast, gaps / n, information / n, alike / n**2,
        correlation,
    )  # fmt: skip
