/**
 * Lets the stock Kafka sink take whole tables. Start with {@link
 * io.flinkgpu.kafka.sink.KafkaSinkRewrite}, which changes a job while it is built: it makes tables
 * flow to the sink in place of rows, and wraps the sink in a {@link
 * io.flinkgpu.kafka.sink.TableSink}. The job keeps its operators, and Flink's writer and committer
 * keep their state and transactions, so a savepoint also fits the stock sink.
 *
 * <h2>From a table to the broker</h2>
 *
 * <p>All steps but the last run on the task thread:
 *
 * <ol>
 *   <li>In a SQL job, {@code ConstraintOperator} checks any NOT NULL and length constraints.
 *   <li>{@code TableSinkWriter} receives the table. If single rows arrive, its {@code RowCollector}
 *       makes tables of them. With {@code sink.buffer-flush.*}, its {@code UpsertBuffer} keeps only
 *       the last row of each key.
 *   <li>{@code encode.DirectProduceWriter} takes the table through steps 4 to 7.
 *   <li>{@code encode.MessageEncoder} encodes the keys and the values on the device, with the
 *       format's kernel from flink-gpu-formats. Flink's serializer encodes the rows that the kernel
 *       leaves.
 *   <li>{@code encode.RecordFramer} sorts the rows by partition, and writes them as Kafka records
 *       into the record batches that {@code encode.RecordBatchPlan} has laid out.
 *   <li>{@code encode.RecordBatchCompressor} compresses the record batches, and copies them to the
 *       host.
 *   <li>{@code producer.KafkaRecordBatchProducer} appends each record batch to a queue of the stock
 *       writer's {@code KafkaProducer}, by means of {@code ProducerInternals} in {@link
 *       io.flinkgpu.kafka.internals}.
 *   <li>Kafka's own sender thread sends the record batches, and retries them if necessary.
 * </ol>
 *
 * <p>Where the direct produce of steps 3 to 7 is not possible, as with a custom partitioner or on
 * the cpu engine, {@code RowByRowWriter} passes each row to the stock writer instead. Either way,
 * the stock writer and committer flush and commit at checkpoints.
 */
@NullMarked
package io.flinkgpu.kafka.sink;

import org.jspecify.annotations.NullMarked;
