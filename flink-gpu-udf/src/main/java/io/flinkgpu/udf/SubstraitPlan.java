package io.flinkgpu.udf;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.GpuTransform;
import io.flinkgpu.operators.api.KeyedGpuStream;
import io.flinkgpu.operators.api.WindowedGpuStream;
import io.flinkgpu.udf.substrait.Choices;
import io.flinkgpu.udf.substrait.Query;
import io.flinkgpu.udf.substrait.document.Document;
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
 * <p>What cannot run is refused with a {@link ValidationException} that names the part: damage, a
 * relation or a column's type when the plan is read, and all else when it is applied.
 */
@PublicEvolving
public final class SubstraitPlan implements GpuTransform {
    private final Query query;
    private final Choices choices;

    private SubstraitPlan(Query query, Choices choices) {
        this.query = query;
        this.choices = choices;
    }

    /** From Protobuf's binary form or its JSON. This runs no embedded code. */
    public static SubstraitPlan parse(byte[] plan) {
        return new SubstraitPlan(
                new Query(Document.parse(plan)), new Choices(null, null, false, false));
    }

    public static SubstraitPlan parse(String json) {
        return parse(json.getBytes(UTF_8));
    }

    public static SubstraitPlan read(Path file) throws IOException {
        return parse(Files.readAllBytes(file));
    }

    /**
     * The same plan, whose aggregate is computed for each of these windows. The result then has
     * {@code window_start} and {@code window_end} behind the plan's columns. A plan without an
     * aggregate has no use for them.
     */
    public SubstraitPlan withWindow(Function<KeyedGpuStream, WindowedGpuStream> window) {
        return new SubstraitPlan(
                query,
                new Choices(
                        requireNonNull(window),
                        choices.uid(),
                        choices.allowsCode(),
                        choices.filters()));
    }

    /**
     * The same plan, with {@link GpuStream#uid} for its aggregate. A second one has {@code -2}
     * behind that.
     */
    public SubstraitPlan withUid(String uid) {
        return new SubstraitPlan(
                query,
                new Choices(
                        choices.window(),
                        requireNonNull(uid),
                        choices.allowsCode(),
                        choices.filters()));
    }

    /**
     * The same plan, whose Python functions may run: on the client when it is applied, and then on
     * the TaskManagers. Trust it as you do the job's jar.
     */
    public SubstraitPlan allowEmbeddedCode() {
        return new SubstraitPlan(
                query, new Choices(choices.window(), choices.uid(), true, choices.filters()));
    }

    /**
     * One extended expression as a filter, which passes all of the stream's columns. Without this,
     * extended expressions are a projection.
     */
    public SubstraitPlan asFilter() {
        return new SubstraitPlan(
                query, new Choices(choices.window(), choices.uid(), choices.allowsCode(), true));
    }

    /**
     * The columns that the plan declares for its table. A stream needs them, in any order and among
     * any others.
     */
    public RowType inputSchema() {
        return query.table();
    }

    /** Takes the stream for the plan's table, whatever its name. */
    @Override
    public GpuStream applyTo(GpuStream input) {
        return query.applyTo(input, choices);
    }

    /** Takes the stream that has the name of the plan's table. */
    public GpuStream applyTo(Map<String, GpuStream> tables) {
        return applyTo(requireNonNull(tables.get(query.tableAmong(tables.keySet()))));
    }

    @Internal
    public Query query() {
        return query;
    }
}
