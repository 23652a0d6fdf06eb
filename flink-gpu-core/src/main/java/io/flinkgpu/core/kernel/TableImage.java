package io.flinkgpu.core.kernel;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;

/**
 * The layout of a table whose buffers are packed into one contiguous block of memory, its image. An
 * image has identical bytes on the device and on the host, so one copy moves it and either side can
 * read its rows. This class is immutable, and holds only offsets and no memory.
 */
@Internal
public final class TableImage {
    /**
     * One buffer or several adjacent ones, with their device address and their offset in the image.
     */
    public record Span(long address, long offset, long length) {}

    private final DeviceColumn root;

    private final int size;

    private TableImage(DeviceColumn shape) {
        DeviceLayout layout = new DeviceLayout();
        root = place(shape, layout);
        checkState(
                layout.size() <= Integer.MAX_VALUE,
                "A table of %s bytes is too large to copy between host and device; the limit is 2"
                        + " GiB.",
                layout.size());
        size = (int) layout.size();
    }

    public static TableImage of(RowType schema, int rows, List<DeviceColumn> columns) {
        return new TableImage(new DeviceColumn(schema, rows, 0, 0, 0, 0, 0, columns));
    }

    /**
     * Returns the layout of one or more tables, concatenated. {@link ImageWriter} writes the bytes.
     */
    public static TableImage of(List<HostTable> parts) {
        return new TableImage(shape(parts.stream().map(HostTable::asColumn).toList()));
    }

    private static DeviceColumn shape(List<HostColumn> parts) {
        return new DeviceColumn(
                parts.get(0).type(),
                parts.stream().mapToInt(HostColumn::rows).sum(),
                parts.stream().mapToInt(HostColumn::nullCount).sum(),
                0,
                0,
                0,
                parts.stream().mapToLong(part -> part.data().limit()).sum(),
                IntStream.range(0, parts.get(0).children().size())
                        .mapToObj(child -> shape(ImageWriter.children(parts, child)))
                        .toList());
    }

    private static DeviceColumn place(DeviceColumn column, DeviceLayout layout) {
        long validity = layout.reserve(column.validityBytes());
        long offsets = layout.reserve(column.offsetBytes());
        long data = layout.reserve(column.dataBytes());
        List<DeviceColumn> children = new ArrayList<>();
        column.children().forEach(child -> children.add(place(child, layout)));
        return column.movedTo(validity, offsets, data, children);
    }

    public RowType schema() {
        return (RowType) root.type();
    }

    public int rows() {
        return root.rows();
    }

    public int size() {
        return size;
    }

    /** Returns all columns as one ROW column, whose addresses are offsets into the image. */
    public DeviceColumn root() {
        return root;
    }

    /**
     * Returns the columns, with each offset into the image mapped to an address by the function.
     */
    public List<DeviceColumn> columns(LongUnaryOperator addressOf) {
        return move(root, addressOf).children();
    }

    private static DeviceColumn move(DeviceColumn column, LongUnaryOperator addressOf) {
        return column.movedTo(
                addressOf.applyAsLong(column.validity()),
                addressOf.applyAsLong(column.offsets()),
                addressOf.applyAsLong(column.data()),
                column.children().stream().map(child -> move(child, addressOf)).toList());
    }

    /**
     * Returns a span for each non-empty buffer of these columns, which must have this image's
     * sizes.
     */
    public List<Span> spans(List<DeviceColumn> columns) {
        List<Span> spans = new ArrayList<>();
        addSpans(root.children(), columns, spans);
        spans.removeIf(span -> span.length() == 0);
        return spans;
    }

    private static void addSpans(
            List<DeviceColumn> places, List<DeviceColumn> columns, List<Span> spans) {
        for (int index = 0; index < places.size(); index++) {
            DeviceColumn place = places.get(index);
            DeviceColumn column = columns.get(index);
            spans.add(new Span(column.validity(), place.validity(), place.validityBytes()));
            spans.add(new Span(column.offsets(), place.offsets(), place.offsetBytes()));
            spans.add(new Span(column.data(), place.data(), place.dataBytes()));
            addSpans(place.children(), column.children(), spans);
        }
    }

    /** Returns a view of the table in the bytes of an image, without copying them. */
    public HostTable view(ByteBuffer image) {
        return HostTable.ofFields(root.view((offset, bytes) -> image.slice((int) offset, bytes)));
    }
}
