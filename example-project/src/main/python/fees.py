"""The Python function of fees.sql."""

import pyarrow as pa
import pyarrow.compute as pc

from flink_gpu import udf


@udf(inputs=["BIGINT"], returns="BIGINT")
def fee(cents: pa.Array) -> pa.Array:
    """30 cents and 2.9% of an order, rounded down."""
    return pc.add(pc.divide(pc.multiply(cents, 29), 1000), 30)
