package io.flinkgpu.sql;

import java.io.IOException;
import java.io.InputStream;

/**
 * The class loader of the planner package, whose classes extend Flink's planner. Flink hides that
 * planner from the application in a class loader of its own, which is this loader's parent. All
 * other classes of flink-gpu come from the application's class loader.
 *
 * <p>{@link GpuPlannerFactory} creates one instance for the process.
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
