package io.flinkgpu.udf;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.GpuTransform;
import io.flinkgpu.operators.api.KeyedGpuStream;
import io.flinkgpu.operators.api.WindowedGpuStream;
import io.flinkgpu.udf.substrait.PlanSettings;
import io.flinkgpu.udf.substrait.ValidatedPlan;
import io.flinkgpu.udf.substrait.document.PlanDocument;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.function.Function;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.RowType;

/**
 * A Substrait plan, or extended expressions, for {@link GpuStream#apply}. Immutable.
 *
 * <pre>{@code
 * SubstraitPlan plan = SubstraitPlan.read(Path.of("delays.substrait"))
 *         .withWindow(keyed -> keyed.tumble(Duration.ofDays(1)));
 * flights.apply(plan).sinkTo(sink);
 * }</pre>
 *
 * <p>A plan that cannot run is rejected with a {@link ValidationException} that names the offending
 * part. Damage, an unsupported relation and an unsupported column type are found when the plan is
 * read, and everything else when it is applied.
 */
@PublicEvolving
public final class SubstraitPlan implements GpuTransform {
    private final ValidatedPlan query;
    private final PlanSettings settings;

    private SubstraitPlan(ValidatedPlan query, PlanSettings settings) {
        this.query = query;
        this.settings = settings;
    }

    /** Parses a plan in Protobuf's binary or JSON encoding. This runs no embedded code. */
    public static SubstraitPlan parse(byte[] plan) {
        return new SubstraitPlan(
                new ValidatedPlan(PlanDocument.parse(plan)),
                new PlanSettings(null, null, false, false));
    }

    public static SubstraitPlan parse(String json) {
        return parse(json.getBytes(UTF_8));
    }

    public static SubstraitPlan read(Path file) throws IOException {
        return parse(Files.readAllBytes(file));
    }

    /**
     * Returns a copy of this plan whose aggregate is computed for each of the given windows. The
     * result then has {@code window_start} and {@code window_end} after the plan's columns. A plan
     * without an aggregate ignores the windows.
     */
    public SubstraitPlan withWindow(Function<KeyedGpuStream, WindowedGpuStream> window) {
        return new SubstraitPlan(
                query,
                new PlanSettings(
                        requireNonNull(window),
                        settings.uid(),
                        settings.allowsCode(),
                        settings.asFilter()));
    }

    /**
     * Returns a copy of this plan whose aggregate has the given {@link GpuStream#uid}. A second
     * aggregate gets that uid with the suffix {@code -2}.
     */
    public SubstraitPlan withUid(String uid) {
        return new SubstraitPlan(
                query,
                new PlanSettings(
                        settings.window(),
                        requireNonNull(uid),
                        settings.allowsCode(),
                        settings.asFilter()));
    }

    /**
     * Returns a copy of this plan whose embedded Python functions may run: on the client when the
     * plan is applied, and then on the TaskManagers. Use it only for a plan that you trust as you
     * do the job's jar.
     */
    public SubstraitPlan allowEmbeddedCode() {
        return new SubstraitPlan(
                query,
                new PlanSettings(settings.window(), settings.uid(), true, settings.asFilter()));
    }

    /**
     * Returns a copy that applies its one extended expression as a filter, which keeps all of the
     * stream's columns. By default, extended expressions are a projection.
     */
    public SubstraitPlan asFilter() {
        return new SubstraitPlan(
                query,
                new PlanSettings(settings.window(), settings.uid(), settings.allowsCode(), true));
    }

    /**
     * Returns the columns that the plan declares for its input table. A stream must have them, in
     * any order, and may have others.
     */
    public RowType inputSchema() {
        return query.inputSchema();
    }

    /** Applies the plan with the stream as its input table, whatever that table's name. */
    @Override
    public GpuStream applyTo(GpuStream input) {
        return query.applyTo(input, settings);
    }

    /** Applies the plan to the stream whose key in the map is the name of the plan's table. */
    public GpuStream applyTo(Map<String, GpuStream> tables) {
        return applyTo(requireNonNull(tables.get(query.matchTableName(tables.keySet()))));
    }

    @Internal
    public ValidatedPlan query() {
        return query;
    }
}
