package io.flinkgpu.e2e.cluster;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.DeviceMemoryBufferView;
import io.flinkgpu.udf.CudfScalarFunction;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * A function that causes one fatal CUDA error on demand. It normally returns its first argument. If
 * the file that its second argument names exists, it deletes the file and reads from an invalid
 * device address.
 */
public final class WildRead extends CudfScalarFunction {
    private static final long serialVersionUID = 1L;
    private static final long INVALID_ADDRESS = 256;

    public WildRead() {
        super("number BIGINT, file STRING", "BIGINT");
    }

    @Override
    public ColumnVector evaluate(ColumnVector... arguments) throws IOException {
        try (var file = arguments[1].getScalarElement(0)) {
            if (!Files.deleteIfExists(Path.of(file.getJavaString()))) {
                return arguments[0].incRefCount();
            }
        }
        int rows = (int) arguments[0].getRowCount();
        try (DeviceMemoryBufferView wild =
                        new DeviceMemoryBufferView(INVALID_ADDRESS, (long) rows * Long.BYTES);
                ColumnView view = ColumnView.fromDeviceBuffer(wild, 0, DType.INT64, rows)) {
            return view.add(view);
        }
    }
}
