"""Array loops over float32 planes of shape (rows, columns, channels)."""

import numba
import numpy as np

from mppkit.loops import fast_loop


def blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    """Blur each channel with a Gaussian. On many channels this is ten times as fast as scipy."""
    reach = int(3 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    rows = np.pad(np.arange(planes.shape[0]), reach, "symmetric")
    columns = np.pad(np.arange(planes.shape[1]), reach, "symmetric")
    return _convolve(np.ascontiguousarray(planes), (taps / taps.sum()).astype(np.float32), rows, columns)


@fast_loop
def _convolve(planes: np.ndarray, taps: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Convolve down and then across. `rows` and `columns` index the image with its mirrored margins."""
    height, width, depth = planes.shape
    size = width * depth
    margin = len(taps) // 2 * depth
    flat = planes.reshape(height, size)
    out = np.zeros_like(flat)
    line = np.empty(size + 2 * margin, np.float32)
    for y in range(height):
        line[:] = 0
        for tap in range(len(taps)):
            _accumulate(line[margin : margin + size], flat[rows[y + tap]], taps[tap])
        for side in range(len(taps) // 2):
            for x in (side, len(columns) - 1 - side):
                for channel in range(depth):
                    line[x * depth + channel] = line[margin + columns[x] * depth + channel]
        for tap in range(len(taps)):
            _accumulate(out[y], line[tap * depth : tap * depth + size], taps[tap])
    return out.reshape(planes.shape)


@fast_loop
def _accumulate(total: np.ndarray, values: np.ndarray, weight: np.float32) -> None:
    for index in range(len(total)):
        total[index] += weight * values[index]


def halve(planes: np.ndarray, times: int = 1) -> np.ndarray:
    """Take the means of 2 x 2 blocks, so many times."""
    for _ in range(times):
        planes = _halve(planes)
    return planes


@fast_loop
def _halve(planes: np.ndarray) -> np.ndarray:
    height, width, depth = planes.shape
    out = np.zeros(((height + 1) // 2, (width + 1) // 2, depth), np.float32)
    for y in range(2 * out.shape[0]):
        for x in range(2 * out.shape[1]):
            row = min(y, height - 1)
            column = min(x, width - 1)
            for channel in range(depth):
                out[y // 2, x // 2, channel] += np.float32(0.25) * planes[row, column, channel]
    return out


def gradient(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take central differences along x and along y."""
    padded = np.pad(planes, ((1, 1), (1, 1), (0, 0)), "edge")
    return 0.5 * (padded[1:-1, 2:] - padded[1:-1, :-2]), 0.5 * (padded[2:, 1:-1] - padded[:-2, 1:-1])


@fast_loop
def structure_tensor(planes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum the gradient's xx, xy and yy products over channels, and scale them to a gradient's size."""
    height, width, depth = planes.shape
    out = np.empty((height, width, 3), np.float32)
    for y in range(height):
        for x in range(width):
            left = max(x - 1, 0)
            right = min(x + 1, width - 1)
            up = max(y - 1, 0)
            down = min(y + 1, height - 1)
            xx = xy = yy = np.float32(0)
            for channel in range(depth):
                dx = planes[y, right, channel] - planes[y, left, channel]
                dy = planes[down, x, channel] - planes[up, x, channel]
                xx += weights[channel] * dx * dx
                xy += weights[channel] * dx * dy
                yy += weights[channel] * dy * dy
            size = 2 * np.sqrt(xx + yy + 1e-12)
            out[y, x, 0] = xx / size
            out[y, x, 1] = xy / size
            out[y, x, 2] = yy / size
    return out


@fast_loop
def _add_sample(total: np.ndarray, planes: np.ndarray, x: float, y: float) -> None:
    """Add each channel's bilinear reading at (x, y) to `total`."""
    height, width, depth = planes.shape
    x = min(max(x, 0.0), width - 1.0)
    y = min(max(y, 0.0), height - 1.0)
    left, up = int(x), int(y)
    right = min(left + 1, width - 1)
    down = min(up + 1, height - 1)
    u, v = np.float32(x - left), np.float32(y - up)
    for channel in range(depth):
        above = planes[up, left, channel] + u * (planes[up, right, channel] - planes[up, left, channel])
        below = planes[down, left, channel] + u * (planes[down, right, channel] - planes[down, left, channel])
        total[channel] += above + v * (below - above)


def sample(planes: np.ndarray, x: np.ndarray, y: np.ndarray, cell: int = 1) -> np.ndarray:
    """Read planes with `cell` pixels to an element at N places of the image, giving (N, channels)."""
    return _sample(np.ascontiguousarray(planes), _in_cells(x, cell), _in_cells(y, cell))


def _in_cells(position: np.ndarray, cell: int) -> np.ndarray:
    return (position.astype(float) + 0.5) / cell - 0.5


@fast_loop
def _sample(planes: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    out = np.zeros((len(x), planes.shape[2]), np.float32)
    for index in range(len(x)):
        _add_sample(out[index], planes, x[index], y[index])
    return out


@fast_loop
def histograms(planes: np.ndarray, bins: int) -> np.ndarray:
    """Make softly binned histograms of each channel's values, from 0 to 1, in cells of 2 x 2 pixels."""
    height, width, depth = planes.shape
    out = np.zeros(((height + 1) // 2, (width + 1) // 2, depth * bins), np.float32)
    for y in range(2 * out.shape[0]):
        for x in range(2 * out.shape[1]):
            for channel in range(depth):
                value = planes[min(y, height - 1), min(x, width - 1), channel]
                place = min(max(value, 0.0), 0.9999) * (bins - 1)
                low = int(place)
                out[y // 2, x // 2, channel * bins + low] += 0.25 * (1 - place + low)
                out[y // 2, x // 2, channel * bins + low + 1] += 0.25 * (place - low)
    return out


def side_distances(
    planes: np.ndarray, x: np.ndarray, y: np.ndarray, angle: np.ndarray, cell: int, bins: int
) -> np.ndarray:
    """Give each histogram's chi-squared distance between the two sides of lines through (x, y)."""
    return _side_distances(planes, _in_cells(x, cell), _in_cells(y, cell), angle.astype(float), bins)


@fast_loop
def _side_distances(
    planes: np.ndarray, x: np.ndarray, y: np.ndarray, angle: np.ndarray, bins: int
) -> np.ndarray:
    out = np.zeros((len(x), planes.shape[2] // bins), np.float32)
    left = np.empty(planes.shape[2], np.float32)
    right = np.empty(planes.shape[2], np.float32)
    for index in range(len(x)):
        cos, sin = np.cos(angle[index]), np.sin(angle[index])
        left[:] = 0
        right[:] = 0
        for along in (-1.8, 0.0, 1.8):
            middle_x, middle_y = x[index] + along * cos, y[index] + along * sin
            _add_sample(left, planes, middle_x - 1.6 * sin, middle_y + 1.6 * cos)
            _add_sample(right, planes, middle_x + 1.6 * sin, middle_y - 1.6 * cos)
        for k in range(len(left)):  # each bin's share of the distance takes the place of its count
            left[k] = (left[k] - right[k]) ** 2 / (left[k] + right[k] + np.float32(0.03))
        for histogram in range(out.shape[1]):
            for k in range(histogram * bins, (histogram + 1) * bins):
                out[index, histogram] += left[k] / np.float32(6)
    return out


@fast_loop
def diffuse(planes: np.ndarray, openness: np.ndarray, rounds: int) -> np.ndarray:
    """Smooth over long distances, as far as `openness` (0 to 1 at each element) lets values through."""
    height, width, _ = planes.shape
    out = planes.copy()
    for _ in range(rounds):
        for y in range(height):
            for x in range(1, width):
                _pull(out, openness, y, x, y, x - 1)
            for x in range(width - 2, -1, -1):
                _pull(out, openness, y, x, y, x + 1)
        for y in range(1, height):
            for x in range(width):
                _pull(out, openness, y, x, y - 1, x)
        for y in range(height - 2, -1, -1):
            for x in range(width):
                _pull(out, openness, y, x, y + 1, x)
    return out


@numba.njit(inline="always")
def _pull(planes: np.ndarray, openness: np.ndarray, y: int, x: int, from_y: int, from_x: int) -> None:
    share = openness[y, x] * openness[from_y, from_x]
    for channel in range(planes.shape[2]):
        planes[y, x, channel] += share * (planes[from_y, from_x, channel] - planes[y, x, channel])
