-- ./flink-gpu sql --topic nexmark=examples/nexmark.jsonl examples/score_bids.sql
-- The interpreter needs pyarrow, NumPy and PyTorch, and on a GPU also CuPy.

LOAD MODULE gpu WITH ('python.files' = 'examples/score_bids.py');

CREATE TABLE events (
  bid ROW<auction BIGINT, bidder BIGINT, price BIGINT>
) WITH (
  'connector' = 'kafka',
  'topic' = 'nexmark',
  'properties.bootstrap.servers' = '${BOOTSTRAP_SERVERS}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'json'
);

SELECT e.bid.auction, e.bid.bidder, e.bid.price, score_bid(e.bid.auction, e.bid.bidder, e.bid.price) AS score
FROM events e
WHERE e.bid.auction IS NOT NULL
ORDER BY score DESC
LIMIT 5;
