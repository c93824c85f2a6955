"""Shapes in longitude and latitude, cut where they cross the antimeridian as RFC 7946 asks."""

import numpy as np


def wrapped(outlines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, k, 2) outlines with longitudes from -180 to 180, and which of them cross the antimeridian."""
    outlines = outlines.copy()
    east = np.unwrap(outlines[..., 0], period=360)
    east -= 360 * np.round(east.mean(axis=1, keepdims=True) / 360)
    outlines[..., 0] = east
    goes_round_a_pole = np.abs(east[:, -1] - east[:, 0]) > 180
    return outlines, (np.abs(east).max(axis=1) > 180) | goes_round_a_pole


def cut(outline: np.ndarray, closed: bool) -> dict[str, object]:
    """The GeoJSON geometry of a line or closed ring whose longitudes run on beyond 180."""
    import shapely
    from shapely.affinity import translate
    from shapely.geometry.polygon import orient

    if closed and abs(outline[-1, 0] - outline[0, 0]) > 180:  # it goes round a pole
        pole = np.copysign(90, outline[:, 1].mean())
        outline = np.concatenate([outline, [(outline[-1, 0], pole), (outline[0, 0], pole)]])
    shape = shapely.make_valid(shapely.Polygon(outline)) if closed else shapely.LineString(outline)
    pieces = []
    for shift in 0, -360, 360:
        within = shape & shapely.box(shift - 180, -90, shift + 180, 90)
        pieces += list(shapely.get_parts(translate(within, -shift)))
    if not closed:
        return shapely.MultiLineString([piece for piece in pieces if piece.length]).__geo_interface__
    merged = shapely.union_all([piece for piece in pieces if piece.area])
    return shapely.MultiPolygon([orient(part) for part in shapely.get_parts(merged)]).__geo_interface__
