package io.flinkgpu.sql;

import java.io.IOException;
import java.io.InputStream;

/**
 * Defines the classes that extend Flink's planner, which Flink hides from the application. They see
 * that planner, and the application's copy of the rest of flink-gpu.
 */
final class PlannerLoader extends ClassLoader {
    static final String PACKAGE = "io.flinkgpu.sql.planner.";

    private final ClassLoader application = PlannerLoader.class.getClassLoader();

    PlannerLoader(ClassLoader flinkPlanner) {
        super("flink-gpu-planner", flinkPlanner);
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        if (!name.startsWith(PACKAGE)) {
            return application.loadClass(name);
        }
        try (InputStream in = application.getResourceAsStream(name.replace('.', '/') + ".class")) {
            if (in == null) {
                throw new ClassNotFoundException(name);
            }
            byte[] code = in.readAllBytes();
            return defineClass(name, code, 0, code.length);
        } catch (IOException e) {
            throw new ClassNotFoundException(name, e);
        }
    }
}
