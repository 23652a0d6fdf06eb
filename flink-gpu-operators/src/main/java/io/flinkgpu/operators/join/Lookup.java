package io.flinkgpu.operators.join;

import java.io.Serializable;
import java.util.Iterator;
import java.util.function.ObjIntConsumer;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.table.data.RowData;

/** An outside table that is asked for rows by key. One task uses an instance. */
@Internal
public interface Lookup extends Serializable {
    void open(RuntimeContext context) throws Exception;

    /**
     * Gives the receiver each row of each key, with the key's index. It calls that on this thread,
     * and may reuse a row afterwards. The keys may end sooner as the rows come in, so it takes them
     * only as it asks for them.
     */
    void find(Iterator<RowData> keys, ObjIntConsumer<RowData> receiver) throws Exception;

    void close() throws Exception;
}
