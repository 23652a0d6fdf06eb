"""A formula for haversine.py, which imports it like any module."""

from typing import Any

import numpy as np

EARTH_KM = 6371.0088


def distance(lat1: Any, lon1: Any, lat2: Any, lon2: Any) -> Any:
    """In kilometres. NumPy hands each step to the library whose arrays it is given."""
    north = np.sin(np.radians(lat2 - lat1) / 2)
    east = np.sin(np.radians(lon2 - lon1) / 2)
    chord = north * north + np.cos(np.radians(lat1)) * np.cos(np.radians(lat2)) * east * east
    return 2 * EARTH_KM * np.arcsin(np.sqrt(np.minimum(chord, 1.0)))
