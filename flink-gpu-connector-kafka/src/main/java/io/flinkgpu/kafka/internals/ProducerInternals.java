package io.flinkgpu.kafka.internals;

import io.flinkgpu.kafka.sink.encode.FramedRecordBatch;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.flink.annotation.Internal;
import org.apache.flink.connector.kafka.sink.internal.FlinkKafkaInternalProducer;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.internals.BufferPool;
import org.apache.kafka.clients.producer.internals.FutureRecordMetadata;
import org.apache.kafka.clients.producer.internals.ProduceRequestResult;
import org.apache.kafka.clients.producer.internals.ProducerBatch;
import org.apache.kafka.clients.producer.internals.RecordAccumulator;
import org.apache.kafka.clients.producer.internals.Sender;
import org.apache.kafka.clients.producer.internals.TransactionManager;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.record.Record;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.utils.AppInfoParser;
import org.apache.kafka.common.utils.Time;

/**
 * Does for a whole record batch what {@code KafkaProducer.send} does for one record, through the
 * private members of the producer and of Flink's subclass of it. Kafka's sender thread takes over
 * from there, with its sequence numbers, retries, transactions, quotas and metrics.
 *
 * <p>An instance holds only reflective handles, so it works with any producer and needs no closing.
 * The sink's task thread calls it.
 */
@Internal
public final class ProducerInternals {
    /**
     * The supported releases of kafka-clients. "unknown" is what flink-sql-connector-kafka reports,
     * since it bundles such a release without its version number.
     */
    private static final Pattern KNOWN_RELEASES = Pattern.compile("4\\.[012]\\..*|unknown");

    /** Receives the result of sending a record batch, on Kafka's sender thread. */
    public interface SendListener {
        /** Called when the broker has rejected the record batch as too large, and it is split. */
        void splitting();

        /**
         * Returns the callback for the whole record batch or, after a split, for one of its
         * records.
         *
         * @param recordBytes the uncompressed size of the records that the callback is for
         */
        Callback callback(int recordBytes);
    }

    private final Field accumulator = field(KafkaProducer.class, "accumulator");
    private final Field sender = field(KafkaProducer.class, "sender");
    private final Field transactions = field(KafkaProducer.class, "transactionManager");
    private final Field compression = field(KafkaProducer.class, "compression");
    private final Field config = field(KafkaProducer.class, "producerConfig");
    private final Field transactionState =
            field(FlinkKafkaInternalProducer.class, "transactionState");
    private final Object dataInTransaction =
            field(transactionState.getType(), "DATA_IN_TRANSACTION").get(null);
    private final Field pool = field(RecordAccumulator.class, "free");
    private final Field incomplete = field(RecordAccumulator.class, "incomplete");
    private final Method addIncomplete =
            accessible(incomplete.getType().getMethod("add", ProducerBatch.class));
    private final Method queueOf =
            accessible(
                    RecordAccumulator.class.getDeclaredMethod(
                            "getOrCreateDeque", TopicPartition.class));
    private final Field recordCount = field(ProducerBatch.class, "recordCount");
    private final Field maxRecordSize = field(ProducerBatch.class, "maxRecordSize");
    private final Field result = field(ProducerBatch.class, "produceFuture");
    private final Field thunks = field(ProducerBatch.class, "thunks");
    private final Constructor<?> newThunk =
            accessible(
                    Class.forName(
                                    ProducerBatch.class.getName() + "$Thunk",
                                    false,
                                    ProducerBatch.class.getClassLoader())
                            .getDeclaredConstructor(Callback.class, FutureRecordMetadata.class));

    /**
     * Looks up all private members.
     *
     * @throws ReflectiveOperationException if the release of kafka-clients or of the connector is
     *     not supported
     */
    public ProducerInternals() throws ReflectiveOperationException {
        if (!KNOWN_RELEASES.matcher(AppInfoParser.getVersion()).matches()) {
            throw new ReflectiveOperationException(
                    "The direct produce needs kafka-clients 4.0 to 4.2, but the job has release "
                            + AppInfoParser.getVersion());
        }
    }

    private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
        return accessible(owner.getDeclaredField(name));
    }

    private static <T extends AccessibleObject> T accessible(T member) {
        member.setAccessible(true);
        return member;
    }

    public ProducerConfig configOf(KafkaProducer<?, ?> producer)
            throws ReflectiveOperationException {
        return (ProducerConfig) config.get(producer);
    }

    public Compression compressionOf(KafkaProducer<?, ?> producer)
            throws ReflectiveOperationException {
        return (Compression) compression.get(producer);
    }

    public boolean hasUnansweredBatches(KafkaProducer<?, ?> producer) {
        try {
            return ((RecordAccumulator) accumulator.get(producer)).hasIncomplete();
        } catch (IllegalAccessException e) {
            throw new IllegalStateException(e);
        }
    }

    /**
     * Copies a record batch into memory from the producer's buffer pool, and appends it to the
     * partition's queue.
     *
     * @param maxBlockMillis how long to wait while the pool is exhausted
     */
    public void enqueue(
            FlinkKafkaInternalProducer<?, ?> producer,
            TopicPartition partition,
            FramedRecordBatch framed,
            long maxBlockMillis,
            SendListener outcome)
            throws ReflectiveOperationException, InterruptedException {
        // Flink commits only a transaction that is marked as having data. Without the mark, these
        // records would be dropped.
        if (producer.isInTransaction()) {
            transactionState.set(producer, dataInTransaction);
        }
        RecordAccumulator batches = (RecordAccumulator) accumulator.get(producer);
        ByteBuffer buffer =
                ((BufferPool) pool.get(batches))
                        .allocate(PrebuiltRecordsBuilder.sizeOf(framed), maxBlockMillis);
        ProducerBatch batch =
                new ProducerBatch(
                        partition,
                        new PrebuiltRecordsBuilder(buffer, compressionOf(producer), framed),
                        Time.SYSTEM.milliseconds());
        recordCount.setInt(batch, framed.records());
        maxRecordSize.setInt(batch, framed.recordBytes() / framed.records());
        thunks.set(batch, new Thunks(batch, framed.recordBytes(), outcome));

        @SuppressWarnings("unchecked") // The method is declared so.
        Deque<ProducerBatch> queue = (Deque<ProducerBatch>) queueOf.invoke(batches, partition);
        synchronized (queue) {
            ProducerBatch last = queue.peekLast();
            if (last != null) {
                last.closeForRecordAppends();
            }
            queue.addLast(batch);
            addIncomplete.invoke(incomplete.get(batches), batch);
        }
        TransactionManager manager = (TransactionManager) transactions.get(producer);
        if (manager != null) {
            manager.maybeAddPartition(partition);
        }
        ((Sender) sender.get(producer)).wakeup();
    }

    /**
     * Replaces a {@code ProducerBatch}'s list of callbacks, which Kafka calls thunks. When the
     * record batch is done, Kafka reads the list by index, and finds one callback for all records.
     * To split a record batch that was too large, Kafka uses the iterator instead and needs a
     * callback for each record. Only then are those made.
     */
    private final class Thunks extends AbstractList<Object> {
        private final ProducerBatch batch;
        private final int recordBytes;
        private final SendListener outcome;

        Thunks(ProducerBatch batch, int recordBytes, SendListener outcome) {
            this.batch = batch;
            this.recordBytes = recordBytes;
            this.outcome = outcome;
        }

        @Override
        public int size() {
            return 1;
        }

        @Override
        public Object get(int index) {
            return thunk(recordBytes);
        }

        @Override
        public Iterator<Object> iterator() {
            outcome.splitting();
            List<Object> each = new ArrayList<>();
            for (Record record : batch.records().records()) {
                each.add(thunk(record.sizeInBytes()));
            }
            return each.iterator();
        }

        private Object thunk(int bytes) {
            try {
                return newThunk.newInstance(
                        outcome.callback(bytes),
                        new FutureRecordMetadata(
                                (ProduceRequestResult) result.get(batch),
                                0,
                                RecordBatch.NO_TIMESTAMP,
                                -1,
                                -1,
                                Time.SYSTEM));
            } catch (ReflectiveOperationException e) {
                throw new IllegalStateException(e);
            }
        }
    }
}
