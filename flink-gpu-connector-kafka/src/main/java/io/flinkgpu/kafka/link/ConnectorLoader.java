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
 * Loads the <em>linked packages</em>, which are those that use Kafka's classes, so that they see
 * the Kafka connector of a job.
 *
 * <p>There are two reasons for a loader of its own. The connector may be in the job's jar, which
 * classes in Flink's lib folder cannot see. And flink-sql-connector-kafka has relocated Kafka's
 * classes, so this loader renames the references to them in the byte code. If flink-gpu's own
 * loader sees a connector that is not relocated, no such loader is made.
 *
 * <p>Code outside the linked packages must not refer to a class in them. It calls {@link #create}
 * with the class's name, and casts the result to an interface that is not linked. There is one
 * loader for each connector, which all threads share.
 */
@Internal
public final class ConnectorLoader extends ClassLoader {
    /** The packages that this loader defines. No other internal package may use Kafka's classes. */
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

    /**
     * Caches the loaders. The key is a class of the connector or of flink-gpu, whichever is
     * unloaded first, so that the cache keeps no job's classes alive.
     */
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

    /**
     * Fails unless flink-gpu's own class loader sees the Kafka connector. The public builders need
     * that, since their methods take the connector's types.
     */
    public static void requireConnector() {
        checkState(
                OURS.getResource(SPLIT.replace('.', '/') + ".class") != null,
                "There is no Kafka connector beside flink-gpu. Put flink-sql-connector-kafka into"
                    + " Flink's lib folder; or put flink-gpu-connector-kafka into the job's jar,"
                    + " and let Flink load that child-first.");
    }

    /**
     * Creates an object of a class in the linked packages, with its only public constructor.
     *
     * @param connector any class of the job's Kafka connector
     * @param name the fully qualified name of the class
     * @throws IllegalStateException if the class does not fit the connector, or if its constructor
     *     throws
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
