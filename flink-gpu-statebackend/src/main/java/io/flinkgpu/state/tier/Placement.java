package io.flinkgpu.state.tier;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.StateLimits;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.kernel.ImageWriter;
import io.flinkgpu.core.kernel.TableImage;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.store.PieceStore;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.metrics.MetricGroup;
import org.jspecify.annotations.Nullable;

/**
 * Finds room for the chunks of one state in the highest tier that has some, and moves them to a
 * lower tier when a budget evicts them.
 *
 * <p>Each table state creates one, and closes it after its chunks. It holds a reference to the
 * TaskManager's shared {@link Tiers}. The task's thread adds chunks, but any thread may call
 * {@link #evict}.
 */
@Internal
public final class Placement implements Resource {
    private final Engine engine;
    private final boolean packing;
    private final Tiers tiers;
    private final StateMetrics metrics;
    private final Disk disk;

    public Placement(StateContext context, PieceStore store) {
        ReadableConfig config = context.runtime().config();
        MetricGroup group = context.metrics().addGroup("gpuState");
        engine = context.engine();
        packing = config.get(GpuOptions.STATE_PACK);
        metrics = new StateMetrics(group);
        tiers = Tiers.open(engine, StateLimits.of(config));
        disk =
                new Disk(
                        store,
                        context.spillFolder(),
                        config.get(GpuOptions.STATE_COMPRESSION),
                        metrics);
        group.gauge("taskManagerDeviceBytes", tiers.device()::used);
        group.gauge("taskManagerDevicePeakBytes", tiers.device()::peak);
        group.gauge("taskManagerHostBytes", tiers.host()::used);
        group.gauge("taskManagerHostPeakBytes", tiers.host()::peak);
    }

    public Tiers tiers() {
        return tiers;
    }

    public StateMetrics metrics() {
        return metrics;
    }

    Engine engine() {
        return engine;
    }

    Disk disk() {
        return disk;
    }

    /**
     * Creates a chunk of these rows, which the caller closes. No other table may share the rows'
     * memory.
     */
    public TieredTable add(GpuTable rows, List<Piece> pieces) {
        TieredTable table = new TieredTable(this, pieces);
        try {
            keep(table, Image.of(engine.device(), rows));
            return table;
        } catch (RuntimeException | Error e) {
            table.close();
            throw e;
        }
    }

    /** Creates a chunk of pieces that are in keyed state, where they stay until they are read. */
    public TieredTable addStored(List<Piece> pieces, long storedBytes) {
        TieredTable table = new TieredTable(this, pieces);
        table.stored(storedBytes);
        return table;
    }

    /** Takes ownership of an image of a table, and keeps its rows in the highest tier with room. */
    void keep(TieredTable table, Image image) {
        Optional<Resource> share = Optional.empty();
        try {
            share = image.isOnDevice() ? tiers.device().reserve(image.footprint()) : share;
            if (share.isPresent()) {
                table.install(new Copy(table, image, tiers.device(), share.get()));
                return;
            }
            try (Copy held = table.retain()) {
                if (held == null) {
                    table.install(offDevice(table, image));
                }
            }
        } finally {
            if (share.isEmpty()) {
                image.close();
            }
        }
    }

    /** Moves a copy one tier down. Any thread may call this. */
    void evict(TieredTable table, Copy copy) {
        if (copy.image().isOnDevice()) {
            table.replace(copy, offDevice(table, copy.image()));
        } else {
            DiskWriter.spill(table, copy.image());
            table.replace(copy, null);
        }
    }

    /**
     * Copies an image to pinned memory. If the host budget has no room, it writes the rows to disk
     * instead and returns null.
     */
    private @Nullable Copy offDevice(TieredTable table, Image image) {
        TableImage layout = image.layout();
        Resource share = tiers.host().reserve(Image.allocated(layout.size())).orElse(null);
        if (share == null) {
            DiskWriter.spill(table, image);
            return null;
        }
        Scope ifFailed = new Scope();
        try {
            ifFailed.own(share);
            HostBuffer buffer = ifFailed.own(engine.memory().allocateHost(layout.size()));
            if (image.isOnDevice()) {
                download(image, buffer.address());
            } else {
                ImageWriter.write(layout, image.table().toHost(), buffer.bytes());
            }
            return new Copy(table, Image.pinned(layout, buffer), tiers.host(), share);
        } catch (RuntimeException | Error e) {
            ifFailed.close();
            throw e;
        }
    }

    /**
     * Copies a live table's buffers into one device allocation, if {@code gpu.state.pack} is on and
     * there is room.
     */
    public void pack(TieredTable table) {
        try (Copy live = table.retain()) {
            if (!packing || live == null || live.image().tier() != Tier.LIVE) {
                return;
            }
            TableImage layout = live.image().layout();
            Resource share = tiers.device().reserve(Image.allocated(layout.size())).orElse(null);
            if (share == null) {
                return;
            }
            Optional<Image> packed = Optional.empty();
            try {
                packed =
                        filled(
                                layout,
                                image ->
                                        live.image()
                                                .copyOnDevice(engine.device(), image.address()));
                packed.ifPresent(
                        image ->
                                table.replace(live, new Copy(table, image, tiers.device(), share)));
            } finally {
                if (packed.isEmpty()) {
                    share.close();
                }
            }
        }
    }

    /**
     * Copies a pinned image to the device, without reserving it in a budget. Returns empty if the
     * device has no room.
     */
    Optional<Image> toDevice(Image pinned) {
        return filled(pinned.layout(), image -> upload(image, pinned.address()));
    }

    private Optional<Image> filled(TableImage layout, Consumer<Image> fill) {
        return engine.memory()
                .guard()
                .attempt(
                        () -> {
                            Image image = Image.onDevice(engine.device(), layout, packing);
                            try {
                                fill.accept(image);
                                return image;
                            } catch (RuntimeException | Error e) {
                                image.close();
                                throw e;
                            }
                        });
    }

    /**
     * Allocates an image on the device for the caller to fill, or returns empty if there is no
     * room.
     */
    Optional<Image> allocate(TableImage layout) {
        return filled(layout, image -> {});
    }

    void upload(Image image, long hostAddress) {
        try (Resource stage = Stage.COPY.enter()) {
            StateMetrics.time(metrics.copy, () -> image.copyFromHost(engine.device(), hostAddress));
        }
        metrics.bytesToDevice.inc(image.layout().size());
    }

    void download(Image image, long hostAddress) {
        try (Resource stage = Stage.COPY.enter()) {
            StateMetrics.time(metrics.copy, () -> image.copyToHost(engine.device(), hostAddress));
        }
        metrics.bytesToHost.inc(image.layout().size());
    }

    /** Releases the shared tiers. The caller must have closed all chunks. */
    @Override
    public void close() {
        tiers.close();
    }
}
