package io.flinkgpu.kafka.link;

import static java.util.Objects.requireNonNull;
import static org.apache.flink.util.Preconditions.checkState;

import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.flink.annotation.Internal;
import org.apache.flink.shaded.asm9.org.objectweb.asm.ClassReader;
import org.apache.flink.shaded.asm9.org.objectweb.asm.ClassWriter;
import org.apache.flink.shaded.asm9.org.objectweb.asm.commons.ClassRemapper;
import org.apache.flink.shaded.asm9.org.objectweb.asm.commons.Remapper;
import org.jspecify.annotations.Nullable;

/**
 * Defines the classes that use Kafka's, so that they see the connector of a job. That may lie in a
 * job jar, which Flink's lib folder cannot see, and flink-sql-connector-kafka has Kafka's classes
 * under other names.
 */
@Internal
public final class ConnectorLoader extends ClassLoader {
    /** No other package may need a class of Kafka's to run. */
    public static final List<String> LINKED_PACKAGES =
            List.of(
                    "io.flinkgpu.kafka.internals",
                    "io.flinkgpu.kafka.sink.producer",
                    "io.flinkgpu.kafka.source.fetch",
                    "io.flinkgpu.kafka.source.reader");

    private static final String SPLIT =
            "org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit";
    private static final String KAFKA = "org/apache/kafka/";
    private static final ClassLoader OURS = ConnectorLoader.class.getClassLoader();

    /** By a class of whichever side goes first, so that this keeps no job's classes alive. */
    private static final ClassValue<AtomicReference<@Nullable ClassLoader>> LOADERS =
            new ClassValue<>() {
                @Override
                protected AtomicReference<@Nullable ClassLoader> computeValue(Class<?> type) {
                    return new AtomicReference<>();
                }
            };

    private final String kafkaPath;

    private ConnectorLoader(ClassLoader connector, String kafkaPath) {
        super("flink-gpu-kafka", connector);
        this.kafkaPath = kafkaPath;
    }

    /** For the DataStream API, whose own methods take the connector's types. */
    public static void requireConnector() {
        checkState(
                OURS.getResource(SPLIT.replace('.', '/') + ".class") != null,
                "There is no Kafka connector beside flink-gpu. Put flink-sql-connector-kafka into"
                    + " Flink's lib folder; or put flink-gpu-connector-kafka into the job's jar,"
                    + " and let Flink load that child-first.");
    }

    /**
     * Calls the one public constructor of a class in the linked packages.
     *
     * @param connector any class of the connector
     */
    public static Object create(Class<?> connector, String name, @Nullable Object... arguments) {
        try {
            return Class.forName(name, true, loaderFor(connector))
                    .getConstructors()[0]
                    .newInstance(arguments);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(
                    "flink-gpu cannot work with the Kafka connector of this job. It needs release"
                            + " 5.0.",
                    e);
        }
    }

    private static ClassLoader loaderFor(Class<?> connector) throws ReflectiveOperationException {
        Class<?> split = Class.forName(SPLIT, false, connector.getClassLoader());
        String partition =
                split.getMethod("getTopicPartition").getReturnType().getName().replace('.', '/');
        String kafkaPath = partition.substring(0, partition.indexOf(KAFKA)) + KAFKA;
        boolean visible = isVisible(split);
        if (visible && kafkaPath.equals(KAFKA)) {
            return OURS;
        }
        return requireNonNull(
                LOADERS.get(visible ? ConnectorLoader.class : split)
                        .updateAndGet(
                                known ->
                                        known != null
                                                ? known
                                                : new ConnectorLoader(
                                                        split.getClassLoader(), kafkaPath)));
    }

    private static boolean isVisible(Class<?> type) {
        try {
            return Class.forName(type.getName(), false, OURS) == type;
        } catch (ClassNotFoundException e) {
            return false;
        }
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (!name.startsWith("io.flinkgpu.")) {
            return super.loadClass(name, resolve);
        } else if (!LINKED_PACKAGES.contains(name.substring(0, name.lastIndexOf('.')))) {
            return OURS.loadClass(name);
        }
        synchronized (getClassLoadingLock(name)) {
            Class<?> loaded = findLoadedClass(name);
            return loaded != null ? loaded : findClass(name);
        }
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        if (!name.startsWith("io.flinkgpu.")) {
            throw new ClassNotFoundException(name);
        }
        try (InputStream in = OURS.getResourceAsStream(name.replace('.', '/') + ".class")) {
            if (in == null) {
                throw new ClassNotFoundException(name);
            }
            ClassWriter relocated = new ClassWriter(0);
            new ClassReader(in).accept(new ClassRemapper(relocated, new Relocation()), 0);
            byte[] code = relocated.toByteArray();
            return defineClass(name, code, 0, code.length);
        } catch (IOException e) {
            throw new ClassNotFoundException(name, e);
        }
    }

    private final class Relocation extends Remapper {
        @Override
        public String map(String name) {
            return name.startsWith(KAFKA) ? kafkaPath + name.substring(KAFKA.length()) : name;
        }
    }
}
