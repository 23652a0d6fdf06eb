package io.flinkgpu.flinksuite;

import java.util.List;

/**
 * The tests to run from one of Flink's test classes.
 *
 * @param nameParts a test is selected if its name contains one of these; an empty one selects all
 */
record TestSelection(String className, List<String> nameParts) {
    boolean includes(String testName) {
        return nameParts.stream().anyMatch(testName::contains);
    }
}
