package io.flinkgpu.core.kernel;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.Internal;

/** Concatenates host tables directly into the memory of their {@link TableImage}. */
@Internal
public final class ImageWriter {
    private final ByteBuffer target;
    private final List<Runnable> steps = new ArrayList<>();

    private ImageWriter(ByteBuffer target) {
        this.target = target;
    }

    /** Returns the steps that fill the target. They may run on any threads and in any order. */
    public static List<Runnable> steps(TableImage image, List<HostTable> parts, ByteBuffer target) {
        ImageWriter writer = new ImageWriter(target.duplicate().order(LITTLE_ENDIAN));
        writer.plan(image.root(), parts.stream().map(HostTable::asColumn).toList());
        return writer.steps;
    }

    public static void write(TableImage image, HostTable table, ByteBuffer target) {
        steps(image, List.of(table), target).forEach(Runnable::run);
    }

    static List<HostColumn> children(List<HostColumn> parts, int child) {
        return parts.stream().map(part -> part.children().get(child)).toList();
    }

    private void plan(DeviceColumn place, List<HostColumn> parts) {
        if (place.nullCount() > 0) {
            // One step writes the bitmap of all parts, since adjacent parts can share a byte.
            steps.add(() -> writeValidity(place, parts));
        }
        if (place.offsetBytes() > 0) {
            planOffsets((int) place.offsets(), parts);
        }
        int next = (int) place.data();
        for (HostColumn part : parts) {
            int at = next;
            ByteBuffer data = part.data();
            steps.add(() -> target.put(at, data, 0, data.limit()));
            next += data.limit();
        }
        for (int child = 0; child < place.children().size(); child++) {
            plan(place.children().get(child), children(parts, child));
        }
    }

    private void planOffsets(int start, List<HostColumn> parts) {
        steps.add(() -> target.putInt(start, 0));
        int next = start;
        int end = 0;
        for (HostColumn part : parts) {
            int at = next;
            int shift = end;
            steps.add(
                    () -> {
                        for (int row = 1; row <= part.rows(); row++) {
                            target.putInt(at + row * Integer.BYTES, part.offset(row) + shift);
                        }
                    });
            next += part.rows() * Integer.BYTES;
            end += part.offset(part.rows());
        }
    }

    private void writeValidity(DeviceColumn place, List<HostColumn> parts) {
        byte[] bitmap = new byte[Layout.bitmapBytes(place.rows())];
        int first = 0;
        for (HostColumn part : parts) {
            // Eight rows at a time, shifted to where the part begins.
            for (int row = 0; row < part.rows(); row += Byte.SIZE) {
                int mask = (1 << Math.min(Byte.SIZE, part.rows() - row)) - 1;
                int valid = part.nullCount() == 0 ? mask : mask & part.validity().get(row >>> 3);
                int bits = valid << (first & 7);
                int at = (first + row) >>> 3;
                bitmap[at] |= (byte) bits;
                if (bits >>> Byte.SIZE != 0) {
                    bitmap[at + 1] |= (byte) (bits >>> Byte.SIZE);
                }
            }
            first += part.rows();
        }
        target.put((int) place.validity(), bitmap);
    }
}
