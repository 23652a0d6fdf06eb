-- The airports whose departures were latest, over weeks that slide by a day.
CREATE TABLE flights (
  `date` TIMESTAMP(3),
  delay INT,
  origin STRING,
  destination STRING,
  WATERMARK FOR `date` AS `date` - INTERVAL '1' HOUR
) WITH (
  'connector' = 'kafka',
  'topic' = 'flights',
  'properties.bootstrap.servers' = '${BOOTSTRAP_SERVERS}',
  'scan.startup.mode' = 'earliest-offset',
  'scan.bounded.mode' = 'latest-offset',
  'format' = 'json'
);

SELECT origin, DATE_FORMAT(window_start, 'yyyy-MM-dd') AS week_from, COUNT(*) AS flights,
       COUNT(*) FILTER (WHERE delay > 15) AS late, COUNT(DISTINCT destination) AS destinations,
       AVG(delay) AS average_delay
FROM HOP(TABLE flights, DESCRIPTOR(`date`), INTERVAL '1' DAY, INTERVAL '7' DAY)
GROUP BY origin, window_start, window_end
HAVING COUNT(*) >= 30 AND AVG(delay) > 25;
