package io.flinkgpu.sql.function;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.operators.join.Lookup;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.ObjIntConsumer;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.api.common.functions.util.FunctionUtils;
import org.apache.flink.streaming.api.functions.async.AsyncFunction;
import org.apache.flink.streaming.api.functions.async.CollectionSupplier;
import org.apache.flink.streaming.api.functions.async.ResultFuture;
import org.apache.flink.table.api.config.ExecutionConfigOptions;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.runtime.generated.GeneratedFunction;
import org.jspecify.annotations.Nullable;

/**
 * Calls a connector's asynchronous lookup function through the code that Flink generates for it.
 * Several keys of a batch are in flight at once, and the task's thread waits for their results in
 * order. The lookup join's operator opens and closes it.
 */
@Internal
public final class GeneratedAsyncLookup implements Lookup {
    private static final long serialVersionUID = 1L;

    private final GeneratedFunction<AsyncFunction<RowData, Object>> code;
    private final DataStructureConverter<Object, Object> converter;
    private final int capacity;
    private final long timeoutMillis;
    private final String table;
    private transient @Nullable AsyncFunction<RowData, Object> function;

    /**
     * Creates a lookup that is not yet open.
     *
     * @param capacity the most keys that are in flight at once
     * @param timeoutMillis how long to wait for each key; without limit unless it is positive
     * @param table the table's name, for error messages
     */
    public GeneratedAsyncLookup(
            GeneratedFunction<AsyncFunction<RowData, Object>> code,
            DataStructureConverter<Object, Object> converter,
            int capacity,
            long timeoutMillis,
            String table) {
        this.code = code;
        this.converter = converter;
        this.capacity = capacity;
        this.timeoutMillis = timeoutMillis;
        this.table = table;
    }

    @Override
    public void open(RuntimeContext context) throws Exception {
        converter.open(context.getUserCodeClassLoader());
        function = GeneratedCall.open(code, context);
    }

    @Override
    public void find(Iterator<RowData> keys, ObjIntConsumer<RowData> receiver) throws Exception {
        Deque<Answer> inFlight = new ArrayDeque<>();
        for (int key = 0; !inFlight.isEmpty() || keys.hasNext(); key++) {
            while (inFlight.size() < capacity && keys.hasNext()) {
                Answer answer = new Answer(keys.next(), new CompletableFuture<>());
                requireNonNull(function).asyncInvoke(answer.key, answer);
                if (timeoutMillis > 0) {
                    var unused = answer.rows.orTimeout(timeoutMillis, TimeUnit.MILLISECONDS);
                }
                inFlight.add(answer);
            }
            for (Object row : await(inFlight.remove())) {
                receiver.accept((RowData) converter.toInternal(row), key);
            }
        }
    }

    private Collection<Object> await(Answer answer) throws IOException, InterruptedException {
        try {
            return requireNonNullElse(answer.rows.get(), List.of());
        } catch (ExecutionException e) {
            String cause =
                    e.getCause() instanceof TimeoutException
                            ? "there was no answer within "
                                    + timeoutMillis
                                    + " ms. Raise "
                                    + ExecutionConfigOptions.TABLE_EXEC_ASYNC_LOOKUP_TIMEOUT.key()
                                    + "."
                            : String.valueOf(e.getCause());
            throw new IOException(
                    "Cannot look up " + answer.key + " in " + table + ": " + cause, e.getCause());
        }
    }

    private record Answer(RowData key, CompletableFuture<Collection<Object>> rows)
            implements ResultFuture<Object> {
        @Override
        public void complete(Collection<Object> result) {
            rows.complete(result);
        }

        @Override
        public void completeExceptionally(Throwable error) {
            rows.completeExceptionally(error);
        }

        @Override
        public void complete(CollectionSupplier<Object> supplier) {
            try {
                complete(supplier.get());
            } catch (Exception e) {
                completeExceptionally(e);
            }
        }
    }

    @Override
    public void close() throws Exception {
        FunctionUtils.closeFunction(function);
    }
}
