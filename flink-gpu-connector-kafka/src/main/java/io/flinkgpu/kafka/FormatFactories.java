package io.flinkgpu.kafka;

import io.flinkgpu.kafka.json.FlinkJson;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.catalog.CatalogTable;
import org.apache.flink.table.catalog.ObjectIdentifier;
import org.apache.flink.table.catalog.ResolvedCatalogTable;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.format.EncodingFormat;
import org.apache.flink.table.connector.format.Format;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.factories.Factory;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.factories.SerializationFormatFactory;
import org.apache.flink.table.runtime.connector.sink.SinkRuntimeProviderContext;
import org.apache.flink.table.runtime.connector.source.ScanRuntimeProviderContext;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** Has Flink's own factories make a format's serializers, as they do for a table. */
@Internal
public final class FormatFactories {
    static final String CONFLUENT = "avro-confluent";

    private FormatFactories() {}

    static void checkOptions(String identifier, Configuration options) {
        Factory factory = find(DeserializationFormatFactory.class, identifier);
        Configuration unknown = new Configuration(options);
        List<ConfigOption<?>> known = new ArrayList<>(factory.requiredOptions());
        known.addAll(factory.optionalOptions());
        known.forEach(unknown::removeConfig);
        for (String key : unknown.keySet()) {
            throw new ValidationException(
                    String.format(
                            "The %s format has no option '%s'. Its options are %s.",
                            identifier,
                            identifier + "." + key,
                            known.stream().map(ConfigOption::key).sorted().toList()));
        }
        FactoryUtil.validateFactoryOptions(factory, options);
    }

    /** It is yet to be opened. */
    public static DeserializationSchema<RowData> deserializer(KafkaFormat format, RowType fields) {
        DecodingFormat<DeserializationSchema<RowData>> decoding =
                find(DeserializationFormatFactory.class, format.identifier())
                        .createDecodingFormat(context(), format.options());
        return create(
                format,
                fields,
                decoding,
                type -> decoding.createRuntimeDecoder(ScanRuntimeProviderContext.INSTANCE, type));
    }

    /**
     * Flink's serializer for these fields, not yet open.
     *
     * @param subject that of a schema registry, unless the format has its own
     */
    public static SerializationSchema<RowData> serializer(
            KafkaFormat format, RowType fields, String subject) {
        Configuration options = new Configuration(format.options());
        if (format.identifier().equals(CONFLUENT)
                && options.keySet().stream().noneMatch(key -> key.endsWith("subject"))) {
            options.setString("subject", subject);
        }
        EncodingFormat<SerializationSchema<RowData>> encoding =
                find(SerializationFormatFactory.class, format.identifier())
                        .createEncodingFormat(context(), options);
        return create(
                format,
                fields,
                encoding,
                type -> encoding.createRuntimeEncoder(new SinkRuntimeProviderContext(false), type));
    }

    private static <T> T create(
            KafkaFormat format, RowType fields, Format stock, Function<DataType, T> create) {
        if (!stock.getChangelogMode().containsOnly(RowKind.INSERT)) {
            throw new ValidationException(
                    "The "
                            + format.identifier()
                            + " format holds a changelog, which needs a table in SQL.");
        } else if (format instanceof JsonFormat) {
            FlinkJson.checkSchema(fields);
        }
        try {
            return create.apply(DataTypes.of(fields.copy(false)));
        } catch (UnsupportedOperationException | IllegalArgumentException e) {
            throw new ValidationException(
                    String.format(
                            "The %s format cannot hold %s. %s",
                            format.identifier(), fields, e.getMessage()),
                    e);
        }
    }

    private static <T extends Factory> T find(Class<T> kind, String identifier) {
        return FactoryUtil.discoverFactory(
                Thread.currentThread().getContextClassLoader(), kind, identifier);
    }

    /** Formats take nothing from the table. */
    private static DynamicTableFactory.Context context() {
        return new FactoryUtil.DefaultDynamicTableContext(
                ObjectIdentifier.of("flink-gpu", "kafka", "stream"),
                new ResolvedCatalogTable(
                        CatalogTable.newBuilder().schema(Schema.derived()).build(),
                        ResolvedSchema.of()),
                Map.of(),
                new Configuration(),
                Thread.currentThread().getContextClassLoader(),
                true);
    }
}
