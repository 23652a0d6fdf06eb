"""The distance between two points in kilometres, over each kind of array.

LOAD MODULE gpu WITH ('python.files' = 'examples/haversine.py;examples/geo.py');
"""

import functools
import math
from typing import Any

import geo
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flink_gpu import udf

POINTS = ["DOUBLE"] * 4


@udf(inputs=POINTS, returns="DOUBLE")
def haversine_arrow(lat1: pa.Array, lon1: pa.Array, lat2: pa.Array, lon2: pa.Array) -> pa.Array:
    def squared_sine(start: pa.Array, end: pa.Array) -> pa.Array:
        sine = pc.sin(pc.multiply(pc.subtract(end, start), math.pi / 360))
        return pc.multiply(sine, sine)

    cosines = pc.multiply(*(pc.cos(pc.multiply(lat, math.pi / 180)) for lat in (lat1, lat2)))
    chord = pc.add(squared_sine(lat1, lat2), pc.multiply(cosines, squared_sine(lon1, lon2)))
    bounded = pc.min_element_wise(chord, 1.0, skip_nulls=False)
    return pc.multiply(pc.asin(pc.sqrt(bounded)), 2 * geo.EARTH_KM)


@udf(inputs=POINTS, returns="DOUBLE", arrays="pandas")
def haversine_pandas(lat1: Any, lon1: Any, lat2: Any, lon2: Any) -> Any:
    return geo.distance(lat1, lon1, lat2, lon2)


@udf(inputs=POINTS, returns="DOUBLE", arrays="cupy")
def haversine_cupy(lat1: Any, lon1: Any, lat2: Any, lon2: Any) -> Any:
    return geo.distance(lat1, lon1, lat2, lon2)


@udf(inputs=POINTS, returns="DOUBLE", arrays="cupy")
def haversine_cupy_kernel(lat1: Any, lon1: Any, lat2: Any, lon2: Any) -> Any:
    """Each step above is a kernel to load and to launch. This has one for all."""
    compute = geo.distance if isinstance(lat1, np.ndarray) else distance_kernel()
    return compute(lat1, lon1, lat2, lon2)


@functools.cache
def distance_kernel() -> Any:
    import cupy

    return cupy.ElementwiseKernel(
        "float64 lat1, float64 lon1, float64 lat2, float64 lon2",
        "float64 km",
        f"""
        const double radians = {math.pi / 180};
        const double north = sin((lat2 - lat1) * radians / 2);
        const double east = sin((lon2 - lon1) * radians / 2);
        const double across = cos(lat1 * radians) * cos(lat2 * radians) * east * east;
        km = 2 * {geo.EARTH_KM} * asin(sqrt(min(north * north + across, 1.0)));
        """,
        "haversine",
    )
