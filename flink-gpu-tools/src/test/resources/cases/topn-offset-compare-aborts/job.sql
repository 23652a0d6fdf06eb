-- Offsets without the rank over retractions, where stock Flink takes back rows that it never gave.
SET 'gpu.batch.max-rows' = '7';
CREATE TEMPORARY TABLE tn (id INT, g STRING, v INT, s STRING) WITH ('connector'='kafka', 'topic'='tn', 'properties.bootstrap.servers'='${BOOTSTRAP_SERVERS}', 'scan.startup.mode'='earliest-offset', 'scan.bounded.mode'='latest-offset', 'format'='debezium-json');
SELECT g,id,v FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY g ORDER BY v, id) rn FROM tn) WHERE rn = 3;
SELECT id, v FROM tn ORDER BY v DESC, id LIMIT 4 OFFSET 3;
CREATE TEMPORARY TABLE fo (id INT, g STRING, k INT, v INT, t TIMESTAMP(3), p AS PROCTIME(), WATERMARK FOR t AS t - INTERVAL '1' DAY) WITH ('connector'='kafka', 'topic'='fo', 'properties.bootstrap.servers'='${BOOTSTRAP_SERVERS}', 'scan.startup.mode'='earliest-offset', 'scan.bounded.mode'='latest-offset', 'format'='json');
SELECT k, n FROM (SELECT k, SUM(v - 2) n FROM fo GROUP BY k) ORDER BY n DESC, k LIMIT 3 OFFSET 1;
