package io.flinkgpu.flinksuite;

import java.io.IOException;
import java.lang.reflect.Method;
import java.net.JarURLConnection;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.regex.Pattern;
import org.apache.flink.table.planner.plan.nodes.exec.testutils.RestoreTestBase;
import org.apache.flink.table.test.program.TableTestProgramRunner;
import org.junit.platform.commons.annotation.Testable;
import org.junit.platform.commons.support.AnnotationSupport;
import org.junit.platform.commons.support.HierarchyTraversalMode;
import org.junit.platform.commons.support.ReflectionSupport;

/** The classes in the test jar of Flink's planner that run streaming jobs, and their tests. */
final class TestCatalog {
    private static final Pattern CLASSES =
            Pattern.compile(
                    "org/apache/flink/table/("
                        + "planner/(runtime/stream/(sql|table|jsonplan)|functions)/[\\w/]+ITCase"
                        + "|(api|planner/plan/nodes/exec/stream)/\\w+(SemanticTests?|RestoreTest)"
                        + ")\\.class");

    /**
     * The test classes, largest first, so that no worker starts a long one at the end of the run.
     */
    private final List<String> classNames;

    TestCatalog() throws IOException {
        JarURLConnection member =
                (JarURLConnection)
                        RestoreTestBase.class.getResource("RestoreTestBase.class").openConnection();
        member.setUseCaches(false);
        try (JarFile jar = member.getJarFile()) {
            classNames =
                    jar.stream()
                            .filter(entry -> CLASSES.matcher(entry.getName()).matches())
                            .sorted(Comparator.comparing(JarEntry::getSize).reversed())
                            .map(entry -> entry.getName().replace(".class", "").replace('/', '.'))
                            .toList();
        }
    }

    private static String shortName(String className) {
        return TestResult.Name.ofClass(className).shortClassName();
    }

    /** Loads a class without initializing it. */
    static Class<?> load(String className) {
        return ReflectionSupport.tryToLoadClass(className).getOrThrow(IllegalStateException::new);
    }

    /**
     * Returns the tests that these names select, or all if there are no names. A name is a
     * substring of a class's short name, optionally followed by {@code #} and a substring of a
     * test's name.
     *
     * @throws IllegalArgumentException if a name matches no class
     */
    List<TestSelection> select(List<String> names) {
        List<String[]> parts =
                (names.isEmpty() ? List.of("") : names)
                        .stream().map(name -> (name + "#").split("#", -1)).toList();
        for (String[] part : parts) {
            if (classNames.stream().noneMatch(name -> shortName(name).contains(part[0]))) {
                throw new IllegalArgumentException(
                        "None of Flink's test classes has " + part[0] + " in its name.");
            }
        }
        List<TestSelection> selections = new ArrayList<>();
        for (String className : classNames) {
            List<String> tests =
                    parts.stream()
                            .filter(part -> shortName(className).contains(part[0]))
                            .map(part -> part[1])
                            .toList();
            if (!tests.isEmpty()) {
                selections.add(new TestSelection(className, tests));
            }
        }
        return selections;
    }

    /**
     * Returns whether a class has this short name and, unless {@code test} is empty, a test of that
     * name.
     */
    boolean exists(String shortName, String test) {
        Optional<String> className =
                classNames.stream().filter(name -> shortName(name).equals(shortName)).findAny();
        return className.isPresent()
                && (test.isEmpty() || testsOf(load(className.get())).contains(test));
    }

    /** Returns the ids of a class's programs, or else the names of its test methods. */
    private static List<String> testsOf(Class<?> type) {
        if (TableTestProgramRunner.class.isAssignableFrom(type)) {
            return ((TableTestProgramRunner) ReflectionSupport.newInstance(type))
                    .programs().stream().map(program -> program.id).toList();
        }
        return AnnotationSupport.findAnnotatedMethods(
                        type, Testable.class, HierarchyTraversalMode.TOP_DOWN)
                .stream()
                .map(Method::getName)
                .toList();
    }
}
