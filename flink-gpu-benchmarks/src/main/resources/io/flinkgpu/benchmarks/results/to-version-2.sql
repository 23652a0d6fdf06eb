-- From version 1, whose producers had batches of 512 KiB, or of 128 KiB at a steady rate.
-- So a data set may become two: the one with an odd id is that of the runs at a steady rate.

PRAGMA defer_foreign_keys = ON;

CREATE TABLE old_data_set AS SELECT * FROM data_set;

DROP TABLE data_set;

CREATE TABLE data_set (
    id                   INTEGER PRIMARY KEY,
    name                 TEXT    NOT NULL,
    format               TEXT    NOT NULL,
    compression          TEXT    NOT NULL,
    partitions           INTEGER NOT NULL,
    bytes_per_event      INTEGER NOT NULL, -- before compression
    producer_batch_bytes INTEGER NOT NULL, -- batch.size of the producers that wrote it
    UNIQUE (name, format, compression, partitions, bytes_per_event, producer_batch_bytes)
);

UPDATE measurement SET data_set_id =
    2 * data_set_id + (SELECT rate > 0 FROM configuration WHERE id = configuration_id);

INSERT INTO data_set
SELECT DISTINCT data_set_id, name, format, compression, partitions, bytes_per_event,
    iif(data_set_id % 2 = 1, 131072, 524288)
FROM measurement JOIN old_data_set ON old_data_set.id = data_set_id / 2;

DROP TABLE old_data_set;

ALTER TABLE measurement ADD COLUMN rows_written INTEGER;

ALTER TABLE measurement ADD COLUMN rows_produced_directly INTEGER;

ALTER TABLE measurement ADD COLUMN bytes_decompressed_on_gpu INTEGER;
