-- The card fee of each order. Run it from the project's folder, as README.md says.

SET 'gpu.enabled' = 'true';
SET 'table.dml-sync' = 'true';

-- The jar also brings the Kafka connector.
ADD JAR 'target/orders.jar';
CREATE TEMPORARY FUNCTION card_is_valid AS 'com.example.orders.CardIsValid';
LOAD MODULE gpu WITH ('python.files' = 'src/main/python/fees.py');

CREATE TABLE orders (
  shop STRING,
  card STRING,
  cents BIGINT
) WITH (
  'connector' = 'kafka',
  'topic' = 'orders',
  'properties.bootstrap.servers' = 'localhost:9092',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'json'
);

CREATE TABLE fees (
  shop STRING,
  cents BIGINT,
  fee BIGINT
) WITH (
  'connector' = 'kafka',
  'topic' = 'fees',
  'properties.bootstrap.servers' = 'localhost:9092',
  'format' = 'json'
);

INSERT INTO fees
SELECT shop, cents, fee(cents) FROM orders WHERE card_is_valid(card);
