package io.flinkgpu.udf;

import io.substrait.extension.DefaultExtensionCatalog;
import io.substrait.extension.SimpleExtension;
import io.substrait.isthmus.ConverterProvider;
import io.substrait.isthmus.DynamicConverterProvider;
import io.substrait.isthmus.SqlToSubstrait;
import io.substrait.isthmus.sql.SubstraitCreateStatementParser;
import io.substrait.plan.PlanProtoConverter;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import org.apache.flink.util.TemporaryClassLoaderContext;

/**
 * Makes plans from SQL with Isthmus, the Substrait project's producer. It runs in its own class
 * loader, because it brings its own Calcite.
 */
final class Isthmus {
    private static final BiFunction<String, String, byte[]> PRODUCER = load();

    private Isthmus() {}

    /**
     * Returns a query's binary plan. The query may call {@code shift(BIGINT)}, which is in no
     * standard extension.
     */
    static byte[] plan(String ddl, String sql) {
        try (TemporaryClassLoaderContext own =
                TemporaryClassLoaderContext.of(PRODUCER.getClass().getClassLoader())) {
            return PRODUCER.apply(ddl, sql);
        }
    }

    @SuppressWarnings("unchecked")
    private static BiFunction<String, String, byte[]> load() {
        try {
            List<URL> jars =
                    new ArrayList<>(
                            List.of(
                                    Isthmus.class
                                            .getProtectionDomain()
                                            .getCodeSource()
                                            .getLocation()));
            jars.add(Path.of("flink-gpu-udf/target/isthmus-slf4j.jar").toUri().toURL());
            for (String jar :
                    Files.readString(Path.of("flink-gpu-udf/target/isthmus.classpath"))
                            .strip()
                            .split(":", -1)) {
                jars.add(Path.of(jar).toUri().toURL());
            }
            return (BiFunction<String, String, byte[]>)
                    new URLClassLoader(
                                    jars.toArray(URL[]::new), ClassLoader.getPlatformClassLoader())
                            .loadClass(Isthmus.class.getName() + "$Producer")
                            .getConstructor()
                            .newInstance();
        } catch (IOException | ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    public static final class Producer implements BiFunction<String, String, byte[]> {
        private static final String CUSTOM_EXTENSION =
                """
                urn: extension:com.example:functions
                scalar_functions:
                  - name: shift
                    impls:
                      - args:
                          - value: i64
                        return: i64
                """;

        @Override
        public byte[] apply(String ddl, String sql) {
            try {
                ConverterProvider converters =
                        new DynamicConverterProvider(
                                DefaultExtensionCatalog.DEFAULT_COLLECTION.merge(
                                        SimpleExtension.load(CUSTOM_EXTENSION)));
                return new PlanProtoConverter(converters.getExtensions())
                        .toProto(
                                new SqlToSubstrait(converters)
                                        .convert(
                                                sql,
                                                SubstraitCreateStatementParser
                                                        .processCreateStatementsToCatalog(ddl)))
                        .toByteArray();
            } catch (Exception e) {
                throw new IllegalArgumentException(sql, e);
            }
        }
    }
}
