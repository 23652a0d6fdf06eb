package io.flinkgpu.flinksuite;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.extension.ConditionEvaluationResult.disabled;
import static org.junit.jupiter.api.extension.ConditionEvaluationResult.enabled;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.util.Collection;
import java.util.List;
import java.util.UUID;
import org.apache.flink.testutils.junit.extensions.parameterized.Parameters;
import org.junit.jupiter.api.TestTemplate;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.platform.commons.support.AnnotationSupport;
import org.junit.platform.commons.support.HierarchyTraversalMode;
import org.junit.platform.commons.support.ReflectionSupport;
import org.junit.platform.engine.UniqueId;

/**
 * A JUnit condition that runs a selected test only in the worker that claims it, by being the first
 * to create a file for it. So several workers can share a class, and a new worker continues where a
 * killed one stopped.
 */
public final class TestClaims implements ExecutionCondition {
    /** The reason for which JUnit skips a test that this worker does not run. */
    static final String NOT_CLAIMED = "not selected, or claimed by another worker";

    /** The system property that names the folder of the claims. */
    static final String FOLDER = "flinkgpu.suite.claims";

    /** The system property that, if true, runs each method with all of its class's parameters. */
    static final String ALL_PARAMETERS = "flinkgpu.suite.all-parameters";

    private static final List<String> TESTS =
            List.of("method", "test-factory", "test-template-invocation");

    private static volatile TestSelection selection;

    static void select(TestSelection tests) {
        selection = tests;
    }

    @Override
    public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
        UniqueId.Segment last = UniqueId.parse(context.getUniqueId()).getLastSegment();
        if (!TESTS.contains(last.getType()) || SuitePlannerFactory.usesStock()) {
            return enabled("a container, or a test that this worker repeats on stock Flink");
        }
        String name = context.getRequiredTestMethod().getName() + " " + context.getDisplayName();
        return selection.includes(name) && isSampled(context, last) && claim(context)
                ? enabled("claimed")
                : disabled(NOT_CLAIMED);
    }

    /**
     * Returns whether this invocation of a parameterized test runs. Many classes repeat each method
     * for every state backend and mini-batch mode. By default a method runs with only one set of
     * parameters, chosen by the hash of its name.
     */
    private static boolean isSampled(ExtensionContext context, UniqueId.Segment invocation) {
        Method test = context.getRequiredTestMethod();
        if (Boolean.getBoolean(ALL_PARAMETERS) || !test.isAnnotationPresent(TestTemplate.class)) {
            return true;
        }
        List<Method> providers =
                AnnotationSupport.findAnnotatedMethods(
                        context.getRequiredTestClass(),
                        Parameters.class,
                        HierarchyTraversalMode.TOP_DOWN);
        if (providers.isEmpty()) {
            return true;
        }
        Object sets = ReflectionSupport.invokeMethod(providers.get(0), null);
        int count = sets instanceof Collection<?> all ? all.size() : ((Object[]) sets).length;
        int chosen = 1 + Math.floorMod(test.getName().hashCode(), count);
        return invocation.getValue().equals("#" + chosen);
    }

    private static boolean claim(ExtensionContext context) {
        // Include the test class's name, since JUnit's ids of all restore programs begin with the
        // one class that runs them.
        String id = selection.className() + context.getUniqueId();
        String file = UUID.nameUUIDFromBytes(id.getBytes(UTF_8)).toString();
        try {
            return new File(System.getProperty(FOLDER), file).createNewFile();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
