package io.flinkgpu.operators.join;

import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import java.util.function.ObjIntConsumer;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;

/** A {@link Lookup} that calls one of Flink's {@link LookupFunction}s, once for each key. */
@Internal
public record FunctionLookup(LookupFunction function) implements Lookup {
    @Override
    public void open(RuntimeContext context) throws Exception {
        function.open(new FunctionContext(context));
    }

    @Override
    public void find(Iterator<RowData> keys, ObjIntConsumer<RowData> receiver) throws IOException {
        for (int key = 0; keys.hasNext(); key++) {
            for (RowData row :
                    requireNonNullElse(function.lookup(keys.next()), List.<RowData>of())) {
                receiver.accept(row, key);
            }
        }
    }

    @Override
    public void close() throws Exception {
        function.close();
    }
}
