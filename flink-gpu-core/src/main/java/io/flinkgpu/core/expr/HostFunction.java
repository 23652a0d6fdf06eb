package io.flinkgpu.core.expr;

import java.io.Serializable;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.table.data.RowData;
import org.jspecify.annotations.Nullable;

/** A function that no engine computes, such as a user's. It is called once for each row. */
@Internal
public interface HostFunction extends Serializable {
    void open(RuntimeContext context) throws Exception;

    /** Takes and returns values as {@link RowData} holds them. The result may be reused. */
    @Nullable Object apply(RowData arguments) throws Exception;

    void close() throws Exception;
}
