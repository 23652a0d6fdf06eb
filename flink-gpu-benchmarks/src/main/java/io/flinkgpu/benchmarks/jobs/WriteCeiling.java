package io.flinkgpu.benchmarks.jobs;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.resource.Scope;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.zip.CRC32C;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.message.InitProducerIdRequestData;
import org.apache.kafka.common.message.InitProducerIdResponseData;
import org.apache.kafka.common.message.ProduceRequestData;
import org.apache.kafka.common.message.ProduceResponseData;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.SimpleRecord;
import org.apache.kafka.common.requests.AbstractRequest;
import org.apache.kafka.common.requests.AbstractResponse;
import org.apache.kafka.common.requests.InitProducerIdRequest;
import org.apache.kafka.common.requests.ProduceRequest;
import org.apache.kafka.common.requests.RequestHeader;
import org.apache.kafka.common.utils.Utils;

/**
 * Measures the ceiling "writing alone": the rate at which the broker accepts prebuilt lz4 record
 * batches of q0's results, with no job in front of it. The batches are idempotent and sent with
 * {@code acks=all}, as a job's are.
 *
 * <p>An instance is one connection, which writes one partition from one thread.
 */
final class WriteCeiling implements AutoCloseable {
    /** The rows of a record batch, which are about 512 KiB before compression. */
    private static final int BATCH_ROWS = 3000;

    /** The most requests that an idempotent producer may have in flight. */
    private static final int MAX_IN_FLIGHT = 5;

    private static final int TIMEOUT_MILLIS = 60_000;
    private static final int RETRY_MILLIS = 50;

    /** The last version of the Produce request that identifies a topic by name and not by id. */
    private static final short PRODUCE_VERSION = 12;

    // Byte offsets in the header of a record batch. The checksum covers everything from the
    // attributes on.
    private static final int CHECKSUM_OFFSET = 17;
    private static final int ATTRIBUTES_OFFSET = 21;
    private static final int BASE_SEQUENCE_OFFSET = 53;

    private final Socket socket;
    private final DataInputStream responses;
    private final Queue<RequestHeader> unanswered = new ArrayDeque<>();
    private int requests;

    private WriteCeiling(String server) throws IOException {
        socket = new Socket(Utils.getHost(server), Utils.getPort(server));
        socket.setTcpNoDelay(true);
        socket.setSoTimeout(TIMEOUT_MILLIS);
        responses = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
    }

    /**
     * Returns the median rate of {@code runs} runs, after one to warm up. Each run writes about
     * {@code rows} rows to a new topic.
     */
    static double rowsPerSecond(BenchCluster cluster, long rows, int runs) throws Exception {
        SimpleRecord[] results = resultsOfQ0();
        long batches = Math.max(1, rows / BATCH_ROWS / cluster.partitions());
        double[] rates = new double[1 + runs];
        for (int run = 0; run < rates.length; run++) {
            String topic = cluster.kafka.newTopic(cluster.partitions());
            try (Scope connections = new Scope()) {
                List<Callable<Long>> writers = new ArrayList<>();
                for (int index = 0; index < cluster.partitions(); index++) {
                    WriteCeiling writer =
                            connections.own(new WriteCeiling(cluster.kafka.bootstrapServers()));
                    MemoryRecords batch = writer.batchOfNewProducer(results);
                    TopicPartition partition = new TopicPartition(topic, index);
                    writers.add(() -> writer.write(partition, batch, batches));
                }
                long start = System.nanoTime();
                long written =
                        ParallelTasks.callAll(writers).stream().mapToLong(Long::longValue).sum();
                rates[run] = written * 1e9 / (System.nanoTime() - start);
            } finally {
                cluster.deleteTopic(topic);
            }
        }
        Arrays.sort(rates, 1, rates.length);
        return rates[1 + (runs - 1) / 2];
    }

    private static SimpleRecord[] resultsOfQ0() throws IOException {
        ObjectMapper json = new ObjectMapper();
        NexmarkEvents events = new NexmarkEvents();
        List<SimpleRecord> results = new ArrayList<>();
        // Starts at an event whose ids have as many digits as those in most of a real run.
        for (long number = 50_000_000; results.size() < BATCH_ROWS; number++) {
            if (NexmarkEvents.isBid(number)) {
                ObjectNode bid = (ObjectNode) json.readTree(events.event(number)).get("bid");
                bid.retain("auction", "bidder", "price", "dateTime", "extra");
                results.add(
                        new SimpleRecord(System.currentTimeMillis(), json.writeValueAsBytes(bid)));
            }
        }
        return results.toArray(SimpleRecord[]::new);
    }

    private MemoryRecords batchOfNewProducer(SimpleRecord[] rows)
            throws IOException, InterruptedException {
        InitProducerIdRequestData request =
                new InitProducerIdRequestData()
                        .setTransactionalId(null)
                        .setTransactionTimeoutMs(TIMEOUT_MILLIS);
        for (int waited = 0; ; waited += RETRY_MILLIS) {
            send(new InitProducerIdRequest.Builder(request).build());
            InitProducerIdResponseData producer = (InitProducerIdResponseData) receive().data();
            Errors error = Errors.forCode(producer.errorCode());
            if (error == Errors.NONE) {
                return MemoryRecords.withIdempotentRecords(
                        Compression.lz4().build(),
                        producer.producerId(),
                        producer.producerEpoch(),
                        0,
                        rows);
            }
            checkState(
                    error == Errors.COORDINATOR_LOAD_IN_PROGRESS && waited < TIMEOUT_MILLIS,
                    "The broker gave no producer id: %s",
                    error.message());
            Thread.sleep(RETRY_MILLIS);
        }
    }

    /** Sends the batch repeatedly, and returns the number of rows that the broker has appended. */
    private long write(TopicPartition partition, MemoryRecords batch, long times)
            throws IOException {
        ProduceRequestData data =
                new ProduceRequestData().setAcks((short) -1).setTimeoutMs(TIMEOUT_MILLIS);
        data.topicData()
                .add(
                        new ProduceRequestData.TopicProduceData()
                                .setName(partition.topic())
                                .setPartitionData(
                                        List.of(
                                                new ProduceRequestData.PartitionProduceData()
                                                        .setIndex(partition.partition())
                                                        .setRecords(batch))));
        long appended = 0;
        for (long sent = 0; sent < times || !unanswered.isEmpty(); ) {
            if (sent < times && unanswered.size() < MAX_IN_FLIGHT) {
                setSequence(batch.buffer(), Math.toIntExact(sent++ * BATCH_ROWS));
                send(new ProduceRequest(data, PRODUCE_VERSION));
            } else {
                ProduceResponseData.PartitionProduceResponse answer =
                        ((ProduceResponseData) receive().data())
                                .responses()
                                .iterator()
                                .next()
                                .partitionResponses()
                                .get(0);
                Errors.forCode(answer.errorCode()).maybeThrow();
                appended = answer.baseOffset() + BATCH_ROWS;
            }
        }
        return appended;
    }

    private static void setSequence(ByteBuffer batch, int sequence) {
        batch.putInt(BASE_SEQUENCE_OFFSET, sequence);
        CRC32C checksum = new CRC32C();
        checksum.update(batch.slice(ATTRIBUTES_OFFSET, batch.limit() - ATTRIBUTES_OFFSET));
        batch.putInt(CHECKSUM_OFFSET, (int) checksum.getValue());
    }

    private void send(AbstractRequest request) throws IOException {
        RequestHeader header =
                new RequestHeader(request.apiKey(), request.version(), "write-alone", requests++);
        ByteBuffer bytes = request.serializeWithHeader(header);
        socket.getOutputStream()
                .write(ByteBuffer.allocate(Integer.BYTES).putInt(bytes.limit()).array());
        socket.getOutputStream().write(bytes.array(), bytes.arrayOffset(), bytes.limit());
        unanswered.add(header);
    }

    private AbstractResponse receive() throws IOException {
        byte[] bytes = new byte[responses.readInt()];
        responses.readFully(bytes);
        return AbstractResponse.parseResponse(ByteBuffer.wrap(bytes), unanswered.remove());
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }
}
