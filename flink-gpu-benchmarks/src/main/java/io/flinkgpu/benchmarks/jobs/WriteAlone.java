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
 * Sends the broker ready-made lz4 batches of q0's results, with no job in front of that. They are
 * idempotent and need all acknowledgements, as a job's do. An instance is one connection, which
 * writes one partition from one thread.
 */
final class WriteAlone implements AutoCloseable {
    /** About 512 KiB before compression. */
    private static final int BATCH_ROWS = 3000;

    /** The most that an idempotent producer may have. */
    private static final int IN_FLIGHT = 5;

    private static final int TIMEOUT_MILLIS = 60_000;
    private static final int RETRY_MILLIS = 50;

    /** The last that names a topic by its name. */
    private static final short PRODUCE_VERSION = 12;

    // Places in the header of a record batch. The checksum covers all from the attributes on.
    private static final int CHECKSUM = 17;
    private static final int ATTRIBUTES = 21;
    private static final int BASE_SEQUENCE = 53;

    private final Socket socket;
    private final DataInputStream responses;
    private final Queue<RequestHeader> unanswered = new ArrayDeque<>();
    private int requests;

    private WriteAlone(String server) throws IOException {
        socket = new Socket(Utils.getHost(server), Utils.getPort(server));
        socket.setTcpNoDelay(true);
        socket.setSoTimeout(TIMEOUT_MILLIS);
        responses = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
    }

    /** Of the median run, after one that warms. Each writes about so many rows to a new topic. */
    static double rowsPerSecond(Rig rig, long rows, int runs) throws Exception {
        SimpleRecord[] results = resultsOfQ0();
        long batches = Math.max(1, rows / BATCH_ROWS / rig.partitions());
        double[] rates = new double[1 + runs];
        for (int run = 0; run < rates.length; run++) {
            String topic = rig.kafka.newTopic(rig.partitions());
            try (Scope connections = new Scope()) {
                List<Callable<Long>> writers = new ArrayList<>();
                for (int index = 0; index < rig.partitions(); index++) {
                    WriteAlone writer =
                            connections.own(new WriteAlone(rig.kafka.bootstrapServers()));
                    MemoryRecords batch = writer.batchOfNewProducer(results);
                    TopicPartition partition = new TopicPartition(topic, index);
                    writers.add(() -> writer.write(partition, batch, batches));
                }
                long start = System.nanoTime();
                long written = Threads.callAll(writers).stream().mapToLong(Long::longValue).sum();
                rates[run] = written * 1e9 / (System.nanoTime() - start);
            } finally {
                rig.delete(topic);
            }
        }
        Arrays.sort(rates, 1, rates.length);
        return rates[1 + (runs - 1) / 2];
    }

    private static SimpleRecord[] resultsOfQ0() throws IOException {
        ObjectMapper json = new ObjectMapper();
        NexmarkEvents events = new NexmarkEvents();
        List<SimpleRecord> results = new ArrayList<>();
        // By then the ids have as many digits as in most of a run.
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

    /** Sends the batch so many times, and returns the rows that the broker has appended. */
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
            if (sent < times && unanswered.size() < IN_FLIGHT) {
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
        batch.putInt(BASE_SEQUENCE, sequence);
        CRC32C checksum = new CRC32C();
        checksum.update(batch.slice(ATTRIBUTES, batch.limit() - ATTRIBUTES));
        batch.putInt(CHECKSUM, (int) checksum.getValue());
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
