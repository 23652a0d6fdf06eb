package io.flinkgpu.flinksuite;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.MalformedURLException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;

/**
 * The system class loader of a {@link SuiteWorker}. It loads the class path unchanged, except for
 * the service files.
 *
 * <p>Flink's tests need the planner's classes on the class path, and flink-gpu-sql expects them
 * hidden behind Flink's planner loader. Each of the two jars lists a planner factory, and Flink
 * allows only one. So this loader omits both service files, and adds those in {@code
 * flink-suite/META-INF/services}, which no other JVM sees.
 */
public final class SuiteClassLoader extends URLClassLoader {
    static {
        registerAsParallelCapable();
    }

    private static final String SERVICES = "META-INF/services/";

    /** The JVM calls this for {@code -Djava.system.class.loader}. */
    public SuiteClassLoader(ClassLoader application) throws MalformedURLException {
        // The application loader is the parent only to provide services such as the Java compiler.
        // No class is loaded through it.
        super(new URL[0], application);
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
            appendToClassPathForInstrumentation(entry);
        }
    }

    /** The JVM looks for a method of this name when Mockito attaches its agent. */
    void appendToClassPathForInstrumentation(String path) throws MalformedURLException {
        addURL(Path.of(path).toUri().toURL());
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        synchronized (getClassLoadingLock(name)) {
            Class<?> loaded = findLoadedClass(name);
            try {
                return loaded != null ? loaded : getPlatformClassLoader().loadClass(name);
            } catch (ClassNotFoundException notOfTheJdk) {
                return findClass(name);
            }
        }
    }

    @Override
    public Enumeration<URL> getResources(String name) throws IOException {
        if (!name.startsWith(SERVICES)) {
            return findResources(name);
        }
        List<URL> lists = new ArrayList<>();
        for (URL list : Collections.list(findResources(name))) {
            if (!namesPlannerFactory(list)) {
                lists.add(list);
            }
        }
        lists.addAll(Collections.list(findResources("flink-suite/" + name)));
        return Collections.enumeration(lists);
    }

    private static boolean namesPlannerFactory(URL list) throws IOException {
        try (InputStream in = list.openStream()) {
            return new String(in.readAllBytes(), UTF_8).contains("PlannerFactory");
        }
    }
}
